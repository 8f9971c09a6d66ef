/** The manual's snippets that need a GPU. */

import { afterAll, test } from "vitest";
import { snippetsOf } from "../docs/pages.js";
import { Project } from "../docs/project.js";

const snippets = snippetsOf("ts cuda");
const project = new Project(snippets);
afterAll(() => project.remove());

test.each(snippets)("$place runs", (snippet) => project.expectRuns(snippet));

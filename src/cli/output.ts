/** What the command prints. Names and metadata come from files, so nothing in them may act on a terminal. */

import { Presets, SingleBar } from "cli-progress";
import type { Progress } from "../formats/progress.js";

/** Controls, line separators, halves of surrogate pairs, and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Text with those written as escapes, which also leaves JSON valid. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** What a subcommand found. */
export interface Report {
  readonly json: object;
  lines(): string[];
  /** It ran, and the answer is no: the exit code is 1. */
  readonly failed?: boolean;
}

/** JSON has no NaN, infinities or integers past 2^53, so those become strings. */
function jsonValue(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

export function print(report: Report, asJson: boolean): void {
  const lines = asJson ? [JSON.stringify(report.json, jsonValue)] : report.lines();
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

/** One long name does not widen every row. */
const MAX_COLUMN = 80;

/** Rows in aligned columns. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, { length }] of row.entries()) {
      widths[column] = Math.max(widths[column] ?? 0, Math.min(length, MAX_COLUMN));
    }
  }
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]))
      .join("  ")
      .trimEnd(),
  );
}

const UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];

export function showBytes(bytes: number): string {
  const power = bytes < 1000 ? 0 : Math.floor(Math.log10(bytes) / 3);
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function showNumber(value: number | bigint | undefined): string {
  if (value === undefined) return "-";
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  return String(isWhole ? value : Number(value.toPrecision(5)));
}

export const showShape = (shape: readonly number[]): string => `[${shape.join(", ")}]`;

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** Runs `work` with a progress bar on standard error, if that is a terminal. */
export async function withBar<T>(label: string, work: (show: (progress: Progress) => void) => Promise<T>): Promise<T> {
  const format = `${label} {bar} {percentage}% | {eta_formatted} left`;
  // With `linewrap` it changes no mode of the terminal, so an interrupt leaves nothing to restore.
  const bar = new SingleBar({ format, barsize: 30, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  bar.start(1, 0);
  try {
    return await work(({ doneBytes, totalBytes }) => bar.update(doneBytes / (totalBytes || 1)));
  } finally {
    bar.stop();
  }
}

/** The guards and the poison that the table and the chains rely on. */

import { empty, ones } from "axten";
import { expect, test } from "vitest";
import { DEVICE, ORACLE } from "../support/devices.js";
import { guarded } from "../support/guards.js";
import { internal } from "../support/internals.js";

test.each([
  ["before", -1],
  ["after", 12],
])("the guards catch a byte that is written %s a result", (side, at) => {
  const stray = () => {
    const { storage } = internal("viewOf")("stray", ones([3], { device: DEVICE }).neg());
    storage.device.memory.write(storage.handle, at, Uint8Array.of(0));
  };
  expect(() => guarded(DEVICE, ORACLE, stray)).toThrow(`wrote ${side} the 12 bytes that neg allocated`);
});

test("new memory is poisoned, differently on the two devices", () => {
  const contents = () => [DEVICE, ORACLE].map((device) => [...empty([2], { dtype: "uint8", device }).toBytes()]);
  expect(guarded(DEVICE, ORACLE, contents)).toEqual([
    [0xff, 0xff],
    [0x5a, 0x5a],
  ]);
});

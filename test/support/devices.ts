/** The device that the suites in test/conformance run on, and with it the oracle. */

export const DEVICE = process.env.AXTEN_TEST_DEVICE ?? "cpu";
export const DEVICES = [DEVICE, "js:0"];

/** What the tests of axten/onnx share. */

/** Throws unless dtype and shape agree, and floats of 16 bits or more are within the tolerance. The rest must be equal. */
export function assertClose(actual, expected, { rtol, atol }, label) {
  const describe = (t) => `${t.dtype}[${t.shape}]`;
  if (describe(actual) !== describe(expected))
    throw new Error(`${label} is ${describe(actual)}, not ${describe(expected)}`);
  const inexact = /^b?float\d\d$/.test(expected.dtype);
  const got = actual.toTypedArray();
  for (const [index, b] of expected.toTypedArray().entries()) {
    const a = got[index];
    if (a === b || Object.is(a, b) || (inexact && Number.isFinite(b) && Math.abs(a - b) <= atol + rtol * Math.abs(b)))
      continue;
    throw new Error(`${label}: element ${index} of ${describe(expected)} is ${a}, not ${b}`);
  }
}

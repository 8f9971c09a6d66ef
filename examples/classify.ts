/**
 * Pre- and post-processing around onnxruntime-node, with no copy at either border:
 * npm run classify -- [--image photo.ppm] [--model classifier.onnx]
 */

import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { scope, type Tensor, tensor, wrap } from "axten";
import { dispatch, fromOrt, toOrt } from "axten/onnx";
import { InferenceSession } from "onnxruntime-node";
import { runCommand } from "./command.js";
import { encodeModel } from "./onnx-file.js";

/** What ImageNet classifiers expect. */
const SIDE = 224n;
const MEAN = [0.485, 0.456, 0.406];
const DEVIATION = [0.229, 0.224, 0.225];

const COLOURS = {
  red: [1, 0, 0],
  orange: [1, 0.55, 0],
  yellow: [1, 1, 0],
  green: [0, 0.6, 0],
  blue: [0, 0, 1],
  black: [0, 0, 0],
  white: [1, 1, 1],
};

/** From values between 0 and 1, with the channels last. */
const normalise = (x: Tensor): Tensor => x.sub(tensor(MEAN)).div(tensor(DEVIATION));

/** A toy in place of a trained model: it scores each of `COLOURS` by its nearness to the image's average. */
function colourModel(): Uint8Array {
  const centres = normalise(tensor(Object.values(COLOURS)));
  return encodeModel({
    opset: 18,
    inputs: { pixels: "float32" },
    outputs: ["logits"],
    weights: { centres, offsets: centres.pow(2).sum(1).mul(-0.5) },
    nodes: [
      { opType: "GlobalAveragePool", inputs: ["pixels"], outputs: ["pooled"], attributes: {} },
      { opType: "Flatten", inputs: ["pooled"], outputs: ["average"], attributes: {} },
      { opType: "Gemm", inputs: ["average", "centres", "offsets"], outputs: ["logits"], attributes: { transB: 1 } },
    ],
  });
}

/** uint8 `[1, height, width, 3]`, as an image decoder gives it: from a binary PPM file, or else plain orange. */
async function readPixels(path: string | undefined): Promise<Tensor<"uint8">> {
  if (path === undefined) return tensor([250, 140, 20], { dtype: "uint8" }).tile([1, 480, 640, 1]);
  const bytes = await readFile(path);
  const header = /^P6\s+(?:#.*\s+)*(\d+)\s+(\d+)\s+255\s/.exec(bytes.toString("latin1", 0, 1024));
  if (header === null) throw new Error(`${path} is not a binary PPM image with 8 bits a channel`);
  return wrap(bytes.subarray(header[0].length), { shape: [1, Number(header[2]), Number(header[1]), 3] });
}

runCommand(async () => {
  const { values: flags } = parseArgs({ options: { image: { type: "string" }, model: { type: "string" } } });
  const session = await (flags.model ? InferenceSession.create(flags.model) : InferenceSession.create(colourModel()));
  const pixels = await readPixels(flags.image);

  const input = scope(() => {
    const inputs = [pixels.cast("float32"), undefined, undefined, tensor([SIDE, SIDE])];
    const [resized] = dispatch("Resize", inputs, { mode: "linear", antialias: 1, axes: [1, 2] });
    return normalise(resized.div(255)).permute([0, 3, 1, 2]).contiguous();
  });
  const outputs = await session.run({ [session.inputNames[0]]: toOrt(input) });
  const logits = fromOrt(outputs[session.outputNames[0]]).flatten();
  const { values, indices } = logits.softmax().topk(Math.min(3, logits.numel));

  const shares = values.toFloat32Array();
  for (const [rank, index] of indices.toUint32Array().entries()) {
    console.log(`${shares[rank].toFixed(3)}  ${flags.model ? `class ${index}` : Object.keys(COLOURS)[index]}`);
  }
});

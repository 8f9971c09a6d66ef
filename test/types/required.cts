/** The types also resolve from CommonJS. */

import axten = require("axten");

export const values: Float32Array = axten.tensor([1]).toTypedArray();

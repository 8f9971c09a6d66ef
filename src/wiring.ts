/** Puts the built-in providers behind their device names. Nothing is loaded until a device is used. */

import { ADDON_REMEDY, loadAddon } from "./providers/cpu/addon.js";
import { openCpu } from "./providers/cpu/provider.js";
import { nativeWatcher } from "./providers/cpu/watcher.js";
import { countGpus, openCuda } from "./providers/cuda/provider.js";
import { jsProvider } from "./providers/js/provider.js";
import type { Provider } from "./runtime/provider.js";
import { addDeviceKind, useWatcher } from "./runtime/registry.js";
import { portableWatcher } from "./runtime/watcher.js";

function cpuOrPortable(): Provider {
  const addon = loadAddon();
  if (typeof addon !== "string") return openCpu(addon);
  // Not process.emitWarning, which would wait until the slow work that it explains was over.
  console.warn(
    `axten: the native addon did not load (${addon}), so "cpu" runs on the much slower portable provider. To fix this, ${ADDON_REMEDY}.`,
  );
  return jsProvider;
}

addDeviceKind("cpu", { single: true, open: cpuOrPortable });
addDeviceKind("cuda", { open: openCuda, count: countGpus });
addDeviceKind("js", { open: () => jsProvider });
useWatcher((onCollected) => {
  const addon = loadAddon();
  return typeof addon === "string" ? portableWatcher(onCollected) : nativeWatcher(addon, onCollected);
});

// Preloaded into a process, to print its peak resident bytes as the last line of standard error.
process.on("exit", () => console.error(process.resourceUsage().maxRSS * 1024));

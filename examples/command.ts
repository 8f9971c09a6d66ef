/** Runs an example as a command. */

/** Ends with the message of any error, and no stack. */
export function runCommand(main: () => Promise<void>): void {
  main().catch((error: Error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  });
}

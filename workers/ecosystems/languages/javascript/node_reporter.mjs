// A reporter for node:test that writes jest's JSON. Node's own JUnit has no file names, and leaves out the failure of
// a test that has subtests, and that of a hook.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

const pathOf = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : resolve(file));

export default async function* report(events) {
  const files = new Map();
  const titles = [];
  const of = (file) => {
    const name = pathOf(file);
    if (!files.has(name)) files.set(name, { name, status: "passed", message: "", assertionResults: [] });
    return files.get(name);
  };
  for await (const { type, data } of events) {
    if (type === "test:start") titles[data.nesting] = data.name;
    if (type === "test:stderr") of(data.file).message += data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = data.details?.error;
    const ignored = [data.skip, data.todo].some((flag) => flag !== undefined && flag !== false);
    const failed = type === "test:fail" && !ignored;
    const file = of(data.file ?? data.name);
    if (data.nesting === 0 && resolve(data.name) === file.name) {
      if (failed) file.status = "failed";
    } else if (data.details?.type !== "suite" || (failed && error?.failureType !== "subtestsFailed")) {
      const cause = error?.cause ?? error;
      file.assertionResults.push({
        ancestorTitles: titles.slice(0, data.nesting),
        title: data.name,
        status: failed ? "failed" : ignored ? "pending" : "passed",
        failureMessages: failed ? [typeof cause === "string" ? cause : inspect(cause)] : [],
      });
    }
  }
  yield JSON.stringify({ numTotalTests: null, testResults: [...files.values()] });
}

// Submits a task with XADD, and prints the result from its reply queue.
//
//   npm install && GREENLOOP_REDIS_URL=redis://... node submit.mjs REPO TASK KEY
import { createClient } from "redis";

const [repo, task, key] = process.argv.slice(2);
const job = { repo, input: { task }, key, reply_to: `replies:${key}` };

const redis = await createClient({ url: process.env.GREENLOOP_REDIS_URL }).connect();
await redis.xAdd("greenloop:intake", "*", { job: JSON.stringify(job) });
const { element } = await redis.brPop(job.reply_to, 0);
await redis.close();

console.log(element);
process.exitCode = JSON.parse(element).status === "done" ? 0 : 1;

// Plays scenarios with the official TypeScript client: node client.cjs PLAN
//
// client.py is its twin, and scenarios.py describes the steps.

const assert = require("node:assert");
const { readFileSync } = require("node:fs");
const { setImmediate } = require("node:timers/promises");
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const patient = { timeout: 180_000 };
const listers = { tools: "listTools", prompts: "listPrompts", resources: "listResources" };

async function play({ command: [command, ...args], mode, root, steps: script }) {
  const capabilities = { sampling: {}, elicitation: { form: {} }, ...(root && { roots: {} }) };
  const client = new Client({ name: "typescript", version: "1" }, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("sampling/createMessage", () => ({
    role: "assistant",
    model: "none",
    content: { type: "text", text: "Hello" },
  }));
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ann" } }));
  if (root) client.setRequestHandler("roots/list", () => ({ roots: [{ uri: root }] }));

  const notified = new Set();
  let wake = () => {};
  client.fallbackNotificationHandler = async ({ method }) => {
    notified.add(method);
    wake();
  };

  const steps = {
    list: (kind) => client[listers[kind]]({}, patient),
    async call(name, input, signal) {
      const result = await client.callTool({ name, arguments: input }, { ...patient, signal, onprogress() {} });
      assert(!result.isError, JSON.stringify(result.content));
    },
    fail: (name, input) => assert.rejects(steps.call(name, input)),
    async cancel(name, input) {
      const controller = new AbortController();
      const cancelled = assert.rejects(steps.call(name, input, controller.signal));
      await setImmediate();
      await steps.call("echo", { message: "before cancelling" });
      controller.abort("no longer wanted");
      await cancelled;
      await steps.call("echo", { message: "after cancelling" });
    },
    read: (uri) => client.readResource({ uri }, patient),
    prompt: (name, input) => client.getPrompt({ name, arguments: input }, patient),
    complete: (name, argument) => client.complete({ ref: { type: "ref/prompt", name }, argument }, patient),
    ping: () => client.ping(patient),
    level: (level) => client.setLoggingLevel(level, patient),
    async subscribe(uri) {
      if (client.getProtocolEra() === "modern") {
        const subscription = await client.listen({ resourceSubscriptions: [uri] }, patient);
        steps.unsubscribe = () => subscription.close();
      } else {
        await client.subscribeResource({ uri }, patient);
        steps.unsubscribe = () => client.unsubscribeResource({ uri }, patient);
      }
    },
    async notification(method) {
      const timer = setTimeout(() => assert.fail(`no ${method}`), patient.timeout);
      while (!notified.has(method)) await new Promise((resolve) => (wake = resolve));
      clearTimeout(timer);
    },
  };

  await client.connect(new StdioClientTransport({ command, args }), patient);
  for (const [step, ...input] of script) await steps[step](...input);
  await client.close();
}

(async () => {
  for (const run of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
    console.error("playing", run.name);
    await play(run);
  }
})();

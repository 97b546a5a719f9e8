// Two questions, each with a tool loop, from a caller that sends no thinking back. Prints the answers.
import Anthropic from "@anthropic-ai/sdk";

const { baseURL, stream, questions } = JSON.parse(process.argv[2]);
const client = new Anthropic({ baseURL, apiKey: "key", maxRetries: 0 });
const messages = [];
const request = {
  model: "claude-house",
  max_tokens: 4096,
  thinking: { type: "enabled", budget_tokens: 1024 },
  tools: [{ name: "tide", input_schema: { type: "object" } }],
  messages,
};

const answers = [];
for (const question of questions) {
  messages.push({ role: "user", content: question });
  for (;;) {
    const reply = await (stream ? client.messages.stream(request).finalMessage() : client.messages.create(request));
    messages.push({ role: "assistant", content: reply.content.filter((block) => block.type !== "thinking") });
    const calls = reply.content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) {
      answers.push(reply.content);
      break;
    }
    const results = calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: "06:10" }));
    messages.push({ role: "user", content: results });
  }
}
console.log(JSON.stringify(answers));

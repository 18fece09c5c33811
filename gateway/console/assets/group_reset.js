import { get, send } from "./api.js";
import { choice, element, field, note, notice } from "./dom.js";
import { count, plural } from "./format.js";
import { smallInput } from "./input_rows.js";
import { reviewedChange, textOf } from "./review.js";
import { toast } from "./shell.js";
import { table } from "./table.js";

/** @typedef {{topic: string, partition: number, from: string, to: string}} Move */

/** The hint is for the ways that need a value. */
const ways = {
  first: { label: "The first record", hint: "" },
  end: { label: "The end", hint: "" },
  time: { label: "A time", hint: "A time in UTC such as 2026-01-31T12:00, a date, or an age such as 15m or 1d." },
  offset: { label: "An offset", hint: "An offset, or a number of offsets to go back or forward, such as -100 or +1." },
};

/** @param {Move} move */
function effect({ from, to }) {
  const distance = BigInt(to) - BigInt(from);
  if (BigInt(from) < 0n) {
    return "Starts here";
  }
  return distance === 0n ? "None" : distance < 0n ? `Reads ${count(-distance)} again` : `Skips ${count(distance)}`;
}

/** @type {import("./table.js").Columns<Move>} */
const columns = {
  Topic: (m) => m.topic,
  "#Partition": (m) => count(m.partition),
  "#From": (m) => count(BigInt(m.from)),
  "#To": (m) => count(BigInt(m.to)),
  Effect: effect,
};

/** @param {import("./group.js").Group} group */
function resetForm({ topics, members }) {
  const way = choice("way", Object.fromEntries(Object.entries(ways).map(([id, { label }]) => [id, label])));
  const where = element("div");
  way.onchange = () => {
    const { label, hint } = ways[/** @type {keyof ways} */ (way.value)];
    where.replaceChildren(hint ? field(label, element("input", { name: "to", required: true, autocomplete: "off" }), hint) : "");
  };
  const topic = smallInput("topic", "All that the group has offsets in", { ariaLabel: null });
  topic.setAttribute("list", "group-topics");
  return [
    members > 0 ? notice("The group is active. Its offsets can be moved only after its consumers have stopped.", "warning") : "",
    field("Move to", way),
    where,
    field("Topic", topic),
    element("datalist", { id: "group-topics" }, ...topics.map((value) => element("option", { value }))),
    field("Partitions", smallInput("partitions", "All", { ariaLabel: null }), "Numbers with commas between, such as 0, 3."),
  ];
}

/** @param {import("./group.js").Group} group */
export function resetOffsets(group) {
  const { name } = group;
  return reviewedChange(`Reset the offsets of ${name}`, resetForm(group), async (typed) => {
    const to = textOf(typed, typed.has("to") ? "to" : "way");
    if (typed.get("way") === "time" && /^\s*[+-]?\d+\s*$/.test(to)) {
      throw new Error(`A bare number is no time. ${ways.time.hint}`);
    }
    /** @type {Move[]} */
    const moves = await get("group/reset", { name, to, topic: textOf(typed, "topic").trim(), partitions: textOf(typed, "partitions") });
    return {
      title: `Move the offsets of ${name} in ${plural(moves.length, "partition")}?`,
      content: [
        element("div", { className: "moves" }, table(moves, "", columns)),
        group.isShare ? note("The group forgets which records of these partitions it has finished, and how often each was delivered.") : "",
      ],
      action: "Reset offsets",
      tone: "danger",
      async run() {
        await send("PUT", "group/offsets", { query: { name }, body: moves });
        toast(`Moved the offsets of ${name}.`);
      },
    };
  });
}

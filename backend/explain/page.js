// Builds the page from its data. Every name enters it as a text node.
"use strict";

const byId = (id) => document.getElementById(id);
const program = JSON.parse(byId("data").textContent);
const launches = program.launches;
const byName = new Map();
launches.forEach((launch, index) => {
  Object.assign(launch, { index, readers: [], boxes: [] });
  launch.sources ??= [];
  launch.producers ??= [];
  if (!byName.has(launch.name)) byName.set(launch.name, launch);
});
for (const launch of byName.values()) {
  for (const [name, reason] of launch.producers) byName.get(name)?.readers.push([launch.name, reason]);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS(byId("memory").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function scaled(value, units) {
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB"]);
const time = (seconds) => scaled(seconds * 1e6, ["\u00b5s", "ms", "s"]);
const percent = (share) => `${Math.round(share * 100)}%`;
const place = ({ file, line }) => (file ? `${file}:${line}` : "");
const link = (name) => (byName.has(name) ? element("a", { href: `#${byName.get(name).index}` }, name) : name);

// Leaves out the facts that have no value.
function facts(entries) {
  return entries
    .filter(([, value]) => value !== undefined)
    .map(([term, value, format = String]) =>
      element("div", {}, element("dt", {}, term), element("dd", {}, format(value))));
}

function showSummary() {
  document.title = byId("title").textContent = `${program.name} on ${program.architecture}`;
  byId("summary").append(...facts([
    ["Launches", program.launchCount],
    ["Traffic", program.bytes, bytes],
    ["Floor: parameters and results", program.floor, bytes],
    ["Temporary memory", program.memory.size, bytes],
    ["Live at the peak", program.memory.live, bytes],
    [`Time on ${program.device}`, program.seconds, time],
    ["Devices, each with these figures", program.devices],
    ["Sent to other devices", program.communicated, bytes],
  ]));
  byId("gathered").hidden = program.gathered.length === 0;
  byId("gathered").append(element("ul", {}, ...program.gathered.map((text) => element("li", {}, text))));
}

function showMemory() {
  const { buffers, size, live, peakTime, peakStep } = program.memory;
  const picture = byId("memory");
  if (size === 0) {
    picture.style.display = "none";
    byId("peak").append("The program has no temporary memory.");
    return;
  }
  // Coordinates stay small, since a browser draws in single precision.
  const extent = 1000;
  // Time moves only when a buffer comes or goes.
  const times = [...new Set(buffers.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  const tick = extent / (times.length - 1);
  const places = new Map(times.map((step, i) => [step, i * tick]));
  const x = (step) => places.get(step);
  picture.setAttribute("viewBox", `0 0 ${extent} ${extent}`);
  for (const buffer of buffers) {
    const box = shape("rect", {
      x: x(buffer.start),
      width: x(buffer.end) - x(buffer.start),
      y: (1 - (buffer.offset + buffer.size) / size) * extent,
      height: (buffer.size / size) * extent,
      class: buffer.start <= peakTime && peakTime < buffer.end ? "live" : "",
    });
    box.appendChild(shape("title", {})).append(`${buffer.name}: ${buffer.shape}, ${bytes(buffer.size)}`);
    const maker = byName.get(buffer.name);
    if (maker) {
      maker.boxes.push(box);
      box.onclick = () => (location.hash = maker.index);
    }
    picture.append(box);
  }
  picture.append(shape("line", { x1: x(peakTime) + tick / 2, x2: x(peakTime) + tick / 2, y1: 0, y2: extent }));
  byId("peak").append(
    `Time runs to the right, and addresses up to ${bytes(size)}. The line is the peak, `,
    ...(peakStep ? ["at ", link(peakStep), ", "] : []),
    `where the orange buffers take ${bytes(live)}.`);
}

const columns = [
  { title: "#", of: (launch) => launch.index },
  { title: "Name", of: (launch) => "\u2003".repeat(launch.depth) + launch.name, words: true },
  { title: "Kind", of: (launch) => launch.kind, words: true },
  { title: "Source", of: (launch) => launch.sources.map(place).find(Boolean)?.replace(/.*\//, ""), words: true },
  { title: "Traffic", of: (launch) => launch.bytes, format: bytes },
  { title: "Floor", of: (launch) => launch.floor, format: bytes, hint: "What it moves of parameters, constants and results" },
  { title: "Registers", of: (launch) => launch.registers },
  { title: "Occupancy", of: (launch) => launch.occupancy, format: percent },
  { title: "Time", of: (launch) => launch.seconds, format: time },
].filter((column) => launches.some((launch) => column.of(launch) !== undefined));

// Words and positions rise, and amounts fall.
function sortBy({ of, words, title }) {
  const sign = title === "#" ? 1 : -1;
  const order = words
    ? (a, b) => (of(a) ?? "").localeCompare(of(b) ?? "")
    : (a, b) => sign * ((of(a) ?? -1) - (of(b) ?? -1));
  for (const launch of launches.toSorted(order)) byId("launches").append(launch.row);
}

function showLaunches() {
  const style = (column) => ({ className: column.words ? "words" : "" });
  byId("columns").append(...columns.map((column) =>
    element("th", style(column),
      element("button", { title: column.hint ?? "Sort", onclick: () => sortBy(column) }, column.title))));
  for (const launch of launches) {
    const cells = columns.map((column) => {
      const value = column.of(launch);
      return element("td", style(column), value === undefined ? "" : (column.format ?? String)(value));
    });
    const choose = () => (location.hash = launch.index);
    launch.row = element("tr", { tabIndex: 0, onclick: choose, onfocus: choose }, ...cells);
    launch.words = [launch.name, launch.kind, launch.symbol, ...launch.sources.flatMap((s) => [place(s), ...s.ops])]
      .join("\n").toLowerCase();
    byId("launches").append(launch.row);
  }
  byId("filter").oninput = ({ target }) => {
    for (const launch of launches) launch.row.hidden = !launch.words.includes(target.value.toLowerCase());
  };
}

async function inflate(number) {
  const deflated = Uint8Array.from(atob(program.texts[number]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

// The same stage stays open from launch to launch.
let openStage = "hlo";

function stageViewer(stages) {
  const code = element("pre", { tabIndex: 0 });
  const tabs = stages.map(([name, number]) => element("button", {
    async onclick() {
      openStage = name;
      for (const tab of tabs) tab.classList.toggle("chosen", tab === this);
      const text = await inflate(number);
      if (this.classList.contains("chosen")) code.textContent = text;
    },
  }, name));
  (tabs.find((tab) => tab.textContent === openStage) ?? tabs[0])?.click();
  return tabs.length > 0 ? [element("nav", {}, ...tabs), code] : [];
}

function list(heading, items, describe) {
  if (items.length === 0) return [];
  return [element("h3", {}, heading), element("ul", {}, ...items.map((item) => element("li", {}, ...describe(item))))];
}

function showDetail() {
  const launch = launches[Number(location.hash.slice(1))] ?? launches[0];
  if (!launch) return;
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  for (const node of [launch.row, ...launch.boxes]) node.classList.add("chosen");
  launch.row.scrollIntoView({ block: "nearest" });
  const neighbour = ([name, reason]) => [link(name), `: ${reason}`];
  byId("detail").replaceChildren(
    element("h2", {}, launch.name),
    element("dl", {}, ...facts([
      ["Symbol", launch.symbol],
      ["Blocks", launch.blocks],
      ["Threads", launch.threads],
      ["Shared memory", launch.shared, bytes],
      ["Spills", launch.spills, bytes],
    ])),
    ...list("Source", launch.sources, (source) => [place(source), " ", element("small", {}, source.ops.join(", "))]),
    ...list("Not fused with what it reads", launch.producers, neighbour),
    ...list("Not fused with its readers", launch.readers, neighbour),
    ...stageViewer(launch.stages));
}

showSummary();
showMemory();
showLaunches();
showDetail();
addEventListener("hashchange", showDetail);

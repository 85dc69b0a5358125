"use strict";

const AXIS = 24;
const LANE = 22;
const TABLE_ROWS = 200;
const SHAPE_ROWS = 20;
const TIP_NAME = 400;
const SELECTED_NAME = 20000;
/** A pointer that moves less than this many pixels between down and up selects. */
const TAP = 5;

const find = (selector) => document.querySelector(selector);
const about = JSON.parse(find("#about").textContent);
const { summary } = about;
const canvas = find("canvas");
const pen = canvas.getContext("2d");
const filter = find("input");
const tip = find("#tip");

function colour(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 1000003;
  return `hsl(${(hash * 137.5) % 360} 55% 42%)`;
}
// A canvas gives any colour back as `#rrggbb`.
const colours = about.names.map((name) => {
  pen.fillStyle = colour(name);
  return pen.fillStyle;
});
const channels = colours.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));

function time(nanoseconds, digits = 3) {
  const unit = [1e3, 1e6, 1e9].filter((step) => Math.abs(nanoseconds) >= step).length;
  const value = Number((nanoseconds / 1000 ** unit).toPrecision(digits));
  return `${value} ${["ns", "µs", "ms", "s"][unit]}`;
}

/** A name without its result type, which ends in an ellipsis if it had to be cut. */
function brief(name, length = Infinity) {
  const text = name.startsWith("void ") ? name.slice(5) : name;
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

// The records

// A lane arrives as triples: the time from the previous start, the duration, and a label.
const triples = [...document.querySelectorAll(".lane")].map((lane) => JSON.parse(lane.textContent));
const labels = about.labels.map(([name, table, geometry, more]) => ({ name, table, geometry, more }));

function unpack(numbers, isShown) {
  const [starts, ends, busy] = [0, 1, 2].map(() => new Float64Array(numbers.length / 3 + 1));
  const labelled = new Uint32Array(starts.length);
  let count = 0;
  for (let i = 0, start = 0; i < numbers.length; i += 3) {
    start += numbers[i];
    if (!isShown[numbers[i + 2]]) continue;
    starts[count] = start;
    ends[count] = start + numbers[i + 1];
    labelled[count] = numbers[i + 2];
    busy[count + 1] = busy[count] + numbers[i + 1];
    count++;
  }
  return { starts, ends, busy, labelled, count };
}

/** The tables' rows that can be picked, by a key such as `kernels.0`, or `kernels.0.2` for a geometry. */
const rows = new Map();
let picked = "";

/** Ranges say where in the program the other records are, so only a picked range hides any. */
function matchingLanes() {
  const wanted = filter.value.toLowerCase();
  const matches = about.names.map((name) => name.toLowerCase().includes(wanted));
  const row = rows.get(picked);
  const isPicked = ({ name, table, geometry }) =>
    table === row.table && about.names[name] === row.name && (row.geometry ?? geometry) === geometry;
  const isShown = labels.map((label) => {
    const isRange = label.table === "ranges";
    if (row && isRange === (row.table === "ranges")) return isPicked(label);
    return isRange || matches[label.name];
  });
  return triples.map((numbers) => unpack(numbers, isShown));
}

filter.value = "";
let lanes = matchingLanes();
const whole = Math.max(1, ...lanes.map((lane) => lane.ends[lane.count - 1]));
let from = 0;
let to = whole;
/** A place is `{row, index, isGap}`: a lane's record, or the gap before that record. */
let selected = null;
/** Where the mouse is, while it is over the canvas with no button down. */
let mouse = null;

/** The index of the first span that ends after `instant`. */
function firstAfter(lane, instant) {
  let [low, high] = [0, lane.count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (lane.ends[middle] > instant) high = middle;
    else low = middle + 1;
  }
  return low;
}

function extent({ row, index, isGap }) {
  const { starts, ends } = lanes[row];
  return isGap ? [ends[index - 1], starts[index]] : [starts[index], ends[index]];
}

function describe(place, nameLength) {
  const { row, index, isGap } = place;
  const label = (at) => labels[lanes[row].labelled[at]];
  const name = (at, length) => brief(about.names[label(at).name], length);
  const [start, end] = extent(place);
  const when = `${time(end - start, 4)} at ${time(start, 9)}`;
  if (isGap) return `A gap of ${when}\nafter ${name(index - 1, 120)}\nbefore ${name(index, 120)}`;
  const gap = index > 0 ? `, after a gap of ${time(start - lanes[row].ends[index - 1])}` : "";
  const details = [about.lanes[row], label(index).geometry, label(index).more].filter(Boolean).join(", ");
  return `${when}${gap}\n${details}\n${name(index, nameLength)}`;
}

// Drawing

const FONT = "12px system-ui, sans-serif";
pen.font = FONT;
const titleWidth = Math.ceil(Math.max(0, ...about.lanes.map((title) => pen.measureText(title).width))) + 12;
let pageWidth = 0;
let gutter = 0;
const plotWidth = () => Math.max(1, pageWidth - gutter);
const timeAt = (x) => from + ((x - gutter) * (to - from)) / plotWidth();
const xAt = (instant) => gutter + ((instant - from) * plotWidth()) / (to - from);

/** The left edge and the width of what is in view of a stretch of time. */
function pixels(start, end) {
  const left = Math.max(gutter, xAt(start));
  return [left, Math.min(pageWidth, xAt(end)) - left];
}

function drawAxis(height) {
  const rough = ((to - from) * 110) / plotWidth();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  for (let tick = Math.ceil(from / step) * step; tick < to; tick += step) {
    pen.globalAlpha = 0.15;
    pen.fillRect(Math.round(xAt(tick)), 4, 1, height);
    pen.globalAlpha = 0.7;
    pen.fillText(time(tick, 12), xAt(tick) + 4, AXIS / 2);
  }
  pen.globalAlpha = 1;
}

function drawGap(lane, index, top, ink) {
  if (index === 0 || index >= lane.count) return;
  const [left, width] = pixels(lane.ends[index - 1], lane.starts[index]);
  if (width < 80) return;
  const text = `← ${time(lane.starts[index] - lane.ends[index - 1])} →`;
  Object.assign(pen, { fillStyle: ink, globalAlpha: 0.6, textAlign: "center" });
  pen.fillText(text, left + width / 2, top + LANE / 2 - 1);
  Object.assign(pen, { globalAlpha: 1, textAlign: "left" });
}

// Spans under a pixel wide become one pixel of `columns`, as dark as the lane is busy there.
function drawLane(row, columns, ink) {
  const [lane, top] = [lanes[row], AXIS + row * LANE];
  // Where a track has more lanes, a gap in one may be filled in another.
  const showsGaps = ![about.lanes[row - 1], about.lanes[row + 1]].includes(about.lanes[row]);
  for (let index = firstAfter(lane, from); index < lane.count; ) {
    if (showsGaps) drawGap(lane, index, top, ink);
    if (lane.starts[index] >= to) break;
    const [left, width] = pixels(lane.starts[index], lane.ends[index]);
    const { name } = labels[lane.labelled[index]];
    if (width >= 1) {
      pen.fillStyle = colours[name];
      pen.fillRect(left, top, width > 3 ? width - 1 : width, LANE - 3);
      const room = Math.floor((width - 8) / 7);
      if (room > 2) {
        pen.fillStyle = "white";
        pen.fillText(brief(about.names[name], room), left + 4, top + LANE / 2 - 1, width - 8);
      }
      index++;
    } else {
      const column = Math.floor(left);
      const next = Math.max(index + 1, firstAfter(lane, timeAt(column + 1)));
      const share = ((lane.busy[next] - lane.busy[index]) * plotWidth()) / (to - from);
      if (column < pageWidth) columns.set([...channels[name], 90 + 165 * share], column * 4);
      index = next;
    }
  }
}

function draw() {
  const height = AXIS + lanes.length * LANE;
  const ink = getComputedStyle(document.body).color;
  canvas.style.height = `${height}px`;
  // A low timeline stays in sight above the tables, so that picking a row shows its effect.
  canvas.classList.toggle("low", height < innerHeight * 0.4);
  pageWidth = Math.max(1, canvas.clientWidth);
  gutter = Math.min(titleWidth, Math.round(pageWidth * 0.3));
  canvas.width = pageWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: FONT, textBaseline: "middle", fillStyle: ink, strokeStyle: ink, lineWidth: 2 });
  drawAxis(height);
  const strips = new ImageData(pageWidth, lanes.length + 1);
  let inView = 0;
  lanes.forEach((lane, row) => {
    pen.fillStyle = ink;
    const title = about.lanes[row];
    if (title !== about.lanes[row - 1]) pen.fillText(title, 0, AXIS + (row + 0.5) * LANE - 1, gutter - 8);
    drawLane(row, strips.data.subarray(row * pageWidth * 4), ink);
    const last = firstAfter(lane, to);
    inView += last - firstAfter(lane, from) + (last < lane.count && lane.starts[last] < to ? 1 : 0);
  });
  const picture = new OffscreenCanvas(strips.width, strips.height);
  picture.getContext("2d").putImageData(strips, 0, 0);
  pen.imageSmoothingEnabled = false;
  lanes.forEach((_, row) => pen.drawImage(picture, 0, row, pageWidth, 1, 0, AXIS + row * LANE, pageWidth, LANE - 3));
  if (selected) {
    const [left, width] = pixels(...extent(selected));
    if (width >= 0) pen.strokeRect(left - 1, AXIS + selected.row * LANE - 1, width + 2, LANE - 1);
  }
  const only = rows.has(picked) ? `; only ${brief(rows.get(picked).title, 200)}` : "";
  const count = inView === 1 ? "1 record" : `${inView.toLocaleString("en")} records`;
  find("#status").textContent = `${count} in ${time(to - from)}${only}`;
  updateTip();
}

function placeAt({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  const [x, row] = [clientX - box.left, Math.floor((clientY - box.top - AXIS) / LANE)];
  const lane = lanes[row];
  if (!lane || x < gutter) return null;
  for (const slack of [0, 3]) {
    const index = firstAfter(lane, timeAt(x - slack));
    if (index < lane.count && lane.starts[index] <= timeAt(x + slack)) return { row, index };
  }
  const index = firstAfter(lane, timeAt(x));
  return index > 0 && index < lane.count ? { row, index, isGap: true } : null;
}

function updateTip() {
  const place = mouse && placeAt(mouse);
  tip.hidden = !place;
  if (!place) return;
  tip.textContent = describe(place, TIP_NAME);
  const below = mouse.clientY + 16;
  const top = below + tip.offsetHeight < innerHeight ? below : mouse.clientY - 8 - tip.offsetHeight;
  tip.style.left = `${Math.max(0, Math.min(mouse.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${Math.max(0, top)}px`;
}

// The view, and its address: `#1500-1800&filter=gemm&row=kernels.0`, in microseconds.

let drawIsDue = false;
let addressTimer = 0;

function show(start, end) {
  const span = Math.min(whole, Math.max(20, end - start));
  from = Math.max(0, Math.min(whole - span, start));
  to = from + span;
  // Browsers refuse more than a few changes of the address in a second.
  if (addressTimer === 0) {
    writeAddress();
    addressTimer = setTimeout(() => {
      addressTimer = 0;
      writeAddress();
    }, 700);
  }
  if (drawIsDue) return;
  drawIsDue = true;
  requestAnimationFrame(() => {
    drawIsDue = false;
    draw();
  });
}
const zoom = (pivot, factor) => show(pivot - (pivot - from) * factor, pivot + (to - pivot) * factor);
const pan = (share) => show(from + (to - from) * share, to + (to - from) * share);
const fit = (start, end) => show(start - (end - start) / 4, end + (end - start) / 4);

/** The address that the view was last read from or written to. */
let knownAddress = location.hash;

function writeAddress() {
  // Someone has just given a new address, which `readAddress` is about to get.
  if (location.hash !== knownAddress) return;
  const choices = Object.entries({ filter: filter.value, row: picked }).filter(([, value]) => value);
  const span = `${Math.round(from) / 1000}-${Math.round(to) / 1000}`;
  const address = choices.length ? `#${span}&${new URLSearchParams(choices)}` : `#${span}`;
  if (address !== (location.hash || `#0-${whole / 1000}`)) history.replaceState(null, "", address);
  knownAddress = location.hash;
}

function readAddress() {
  knownAddress = location.hash;
  const [, start, end] = location.hash.match(/^#([\d.]+)-([\d.]+)(&|$)/) ?? [];
  const choices = new URLSearchParams(location.hash.slice(1));
  const [text, row] = ["filter", "row"].map((key) => choices.get(key) ?? "");
  if (text !== filter.value || row !== picked) narrow(text, row);
  show(Math.round(start * 1000) || 0, Math.round(end * 1000) || whole);
}

function narrow(text, row) {
  if (filter.value !== text) filter.value = text;
  picked = rows.has(row) ? row : "";
  for (const [key, { button }] of rows) button.setAttribute("aria-pressed", key === picked);
  lanes = matchingLanes();
  select(null);
}

function select(place) {
  selected = place;
  find("#selected").textContent = place ? describe(place, SELECTED_NAME) : "";
  show(from, to);
}

// The mouse and touch

/** The pointers that are down, each with its latest x. */
const pointers = new Map();
let travelled = 0;
const xOf = (clientX) => clientX - canvas.getBoundingClientRect().left;

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, event.clientX);
});
canvas.addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  mouse = last === undefined && event.pointerType !== "touch" ? event : null;
  updateTip();
  if (last === undefined) return;
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, event.clientX);
  travelled += Math.abs(event.clientX - last);
  const spread = (x) => Math.max(10, Math.abs(x - other));
  if (other === undefined) pan((last - event.clientX) / plotWidth());
  else zoom(timeAt(xOf(other)), spread(last) / spread(event.clientX));
});
canvas.addEventListener("pointerup", (event) => {
  if (pointers.delete(event.pointerId) && travelled < TAP) select(placeAt(event));
});
canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
canvas.addEventListener("pointerleave", () => {
  mouse = null;
  updateTip();
});
canvas.addEventListener("dblclick", (event) => {
  const place = placeAt(event);
  if (place) fit(...extent(place));
});
canvas.addEventListener("wheel", (event) => {
  if (xOf(event.clientX) < gutter) return;
  event.preventDefault();
  const unit = event.deltaMode ? 30 : 1;
  pan((event.deltaX * unit) / plotWidth());
  zoom(timeAt(xOf(event.clientX)), Math.exp((event.deltaY * unit) / 300));
});

// The keyboard

function reveal(place) {
  select(place);
  const [start, end] = extent(place);
  if (end <= from || start >= to) pan((start - from) / (to - from) - 0.5);
  const top = canvas.getBoundingClientRect().top + AXIS + place.row * LANE;
  if (top < 0 || top + LANE > find("#selected").offsetTop) scrollBy(0, top - innerHeight / 2);
}

/** Selects the record at about the same time in the next lane that has any. */
function changeLane(step) {
  const instant = selected ? Math.max(from, extent(selected)[0]) : from;
  let row = (selected?.row ?? (step > 0 ? -1 : lanes.length)) + step;
  while (lanes[row]?.count === 0) row += step;
  if (lanes[row]) reveal({ row, index: Math.min(firstAfter(lanes[row], instant), lanes[row].count - 1) });
}

function changeRecord(step) {
  const { row, isGap } = selected;
  const index = selected.index + (isGap ? Math.min(0, step) : step);
  if (index >= 0 && index < lanes[row].count) reveal({ row, index });
}

function zoomAtSelection(factor) {
  const [start, end] = selected ? extent(selected) : [from, to];
  const middle = (start + end) / 2;
  zoom(middle >= from && middle <= to ? middle : (from + to) / 2, factor);
}

const sideways = (step) => (selected ? changeRecord(step) : pan(step / 5));
const pageKeys = {
  "+": () => zoomAtSelection(0.5),
  "=": () => zoomAtSelection(0.5),
  "-": () => zoomAtSelection(2),
  ArrowLeft: () => sideways(-1),
  ArrowRight: () => sideways(1),
  Escape: () => (selected ? select(null) : narrow("", "")),
};
// These keep their usual meaning until the timeline has the focus.
const canvasKeys = {
  ArrowUp: () => changeLane(-1),
  ArrowDown: () => changeLane(1),
  Enter: () => selected && fit(...extent(selected)),
};

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target === filter || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = pageKeys[key] ?? (target === canvas ? canvasKeys[key] : null);
  if (!action) return;
  event.preventDefault();
  action();
});

// The tables

function append(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** Returns the table's body. */
function addTable(titles) {
  const table = append(find("#tables"), "table");
  const head = append(append(table, "thead"), "tr");
  for (const text of titles) append(head, "th", text);
  return append(table, "tbody");
}

/** Returns the button that holds the row's name, by which the keyboard reaches it. */
function addLine(body, name, figures, onClick) {
  const line = append(body, "tr");
  const button = append(append(line, "td"), "button");
  append(button, "span", brief(name, 2000));
  button.title = brief(name, 2000);
  for (const text of figures) append(line, "td", text);
  line.addEventListener("click", onClick);
  return button;
}

function addRows(title, table) {
  const list = summary[table];
  if (!list.length) return;
  const columns = Object.entries({
    calls: (row) => row.calls.toLocaleString("en"),
    total: (row) => time(row.total_ns),
    share: (row) => `${(row.share * 100).toFixed(1)}%`,
    median: (row) => time(row.median_ns),
    p95: (row) => time(row.p95_ns),
    device: (row) => (typeof row.device_ns === "number" ? time(row.device_ns) : ""),
    rate: (row) => (row.bytes && row.total_ns ? `${Number((row.bytes / row.total_ns).toPrecision(3))} GB/s` : ""),
  }).filter(([, cell]) => list.some(cell));
  const body = addTable([title, ...columns.map(([name]) => name)]);
  const add = (key, text, figures, row) => {
    const cells = columns.map(([, cell]) => cell(figures));
    const button = addLine(body, text, cells, () => narrow("", picked === key ? "" : key));
    button.setAttribute("aria-pressed", false);
    rows.set(key, { ...row, table, button });
    return button.parentNode;
  };
  list.slice(0, TABLE_ROWS).forEach((row, index) => {
    const { name } = row;
    add(`${table}.${index}`, name, row, { name, title: name }).style.borderColor = colour(name);
    if (row.shapes.length < 2) return;
    row.shapes.slice(0, SHAPE_ROWS).forEach((shape, at) => {
      const geometry = about.geometries[index][at];
      const text = geometry || "other geometries";
      const cell = add(`${table}.${index}.${at}`, text, shape, { name, geometry, title: `${text} of ${brief(name)}` });
      cell.parentNode.className = "shape";
    });
    const more = row.shapes.length - SHAPE_ROWS;
    if (more > 0) append(Object.assign(append(body, "tr"), { className: "shape" }), "td", `and ${more} more`);
  });
  if (list.length > TABLE_ROWS) append(find("#tables"), "p", `and ${list.length - TABLE_ROWS} more`);
}

function addGaps({ name, gaps }) {
  if (!gaps.length) return;
  const body = addTable([`longest gaps of ${name}`, "idle", "at"]);
  for (const { start_ns: start, duration_ns: length, after, before } of gaps) {
    addLine(body, `${brief(after, 60)} → ${brief(before, 60)}`, [time(length), time(start, 6)], () => {
      fit(start, start + length);
      canvas.scrollIntoView({ block: "nearest" });
    });
  }
}

document.title = about.title;
find("h1").textContent = about.title;
for (const { name, busy_ns: busy, idle_ns: idle } of summary.devices) {
  append(find("#facts"), "p", `${name}: busy ${time(busy)}, idle ${time(idle)}`);
}
const warnings = [...about.remarks, ...summary.notes, ...summary.incomplete.map((reason) => `Incomplete: ${reason}`)];
if (summary.dropped) warnings.push(`${summary.dropped} records were dropped.`);
for (const text of warnings) append(find("#facts"), "p", text).className = "warning";
addRows("kernel", "kernels");
addRows("transfer", "transfers");
addRows("range", "ranges");
summary.devices.forEach(addGaps);
addRows("host call", "calls");

filter.addEventListener("input", () => narrow(filter.value, ""));
find("#whole").addEventListener("click", () => show(0, whole));
addEventListener("resize", () => show(from, to));
addEventListener("scroll", updateTip);
addEventListener("hashchange", readAddress);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
readAddress();
draw();

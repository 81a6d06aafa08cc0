// The timeline. Only the rows and the span in sight are drawn, at most one slice for each pixel.
// timeline.c describes the data.
(() => {
  const data = JSON.parse(document.getElementById("timeline-data").textContent);
  const [box, tip, finder, range] =
    ["tracks", "tip", "find-track", "range"].map(id => document.getElementById(id));
  const canvas = box.querySelector("canvas"), pen = canvas.getContext("2d");
  const GUTTER = 220, AXIS = 22, NUMBERS = 5;
  const HEIGHTS = { cpu: 20, counter: 30, state: 16, events: 10, call: 15 };
  const STATES = { running: "#4caf6d", runnable: "#f2b134", disk: "#d9534f", lock: "#a06cd5",
                   sleep: "#e4e8ec", unknown: "#7d8590" };
  const whole = Math.max(data.span, 1);
  let from = 0, span = whole, rows = [], queued = false;

  const hue = name => [...name].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 360, 7);
  const colours = data.labels.map(name => `hsl(${hue(name)},55%,70%)`);

  for (const track of data.tracks) {
    let time = 0;
    track.count = track.slices.length / NUMBERS;
    track.top = track.name.includes("_percent") ? 100 : 0;
    for (let at = 0; at < track.slices.length; at += NUMBERS) {
      time = track.slices[at] += time;
      time = track.slices[at + 1] += time;
      track.top = Math.max(track.top, track.slices[at + 4]);
    }
  }

  data.tracks = data.tracks.filter(({ kind, slices }) =>
    kind !== "counter" || slices.some((number, at) => at % NUMBERS === 4 && number));

  const sliceOf = (track, index) => {
    const [begin, end, label, count, level] =
      track.slices.slice(NUMBERS * index, NUMBERS * (index + 1));
    return { begin, end, label, count, level };
  };

  function firstEndingAfter(track, time) {
    let low = 0, high = track.count;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (track.slices[NUMBERS * middle + 1] < time) low = middle + 1; else high = middle;
    }
    return low;
  }

  function showTime(ns) {
    const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([u]) => ns >= u) || [1, "ns"];
    return `${Number((ns / unit).toPrecision(3))} ${name}`;
  }

  // The time of day, as the tables have it, with as many digits as `finest` needs.
  function showClock(time, finest) {
    const ns = Math.round(data.clock + time);
    const digits = Math.min(Math.max(Math.ceil(9 - Math.log10(Math.max(finest, 1))), 0), 9);
    const fraction = String(ns % 1e9).padStart(9, "0").slice(0, digits);
    return new Date(Math.floor(ns / 1e9) * 1e3).toISOString().slice(11, 19) +
      (fraction && `.${fraction}`);
  }

  const plotWidth = () => box.clientWidth - GUTTER;
  const xOf = time => GUTTER + (time - from) / span * plotWidth();
  const timeAt = x => from + (x - GUTTER) / plotWidth() * span;

  function drawSlice(track, slice, left, width, y, height) {
    const name = data.labels[slice.label];
    const level = track.kind === "counter" ? slice.level / (track.top || 1) :
      track.kind === "events" ? 1 : Math.max(slice.level / 100, 0.15);
    pen.fillStyle = track.kind === "counter" ? "#4a8fd4" :
      track.kind === "state" ? STATES[name] : colours[slice.label];
    pen.fillRect(left, y + height * (1 - level), width, height * level);
    if (width > 30 && slice.count === 1 && track.kind !== "counter") {
      pen.fillStyle = "#1d2329";
      pen.fillText(name.slice(0, (width - 4) / 6.5), left + 3, y + height / 2 + 4);
    }
  }

  function drawRow({ track, y: top, titled }) {
    const y = top - box.scrollTop, height = HEIGHTS[track.kind] - 1, edge = box.clientWidth;
    const scale = plotWidth() / span;
    if (y + height < AXIS || y > box.clientHeight) return;
    for (let index = firstEndingAfter(track, from); index < track.count;) {
      const slice = sliceOf(track, index);
      const left = Math.max(GUTTER + (slice.begin - from) * scale, GUTTER);
      const right = Math.min(GUTTER + (slice.end - from) * scale, edge);
      if (left > edge) break;
      drawSlice(track, slice, left, Math.max(right - left, 1), y, height);
      index = Math.max(index + 1,
                       firstEndingAfter(track, from + (Math.floor(right) + 1 - GUTTER) / scale));
    }
    if (!titled) return;
    pen.fillStyle = "#eef1f4";
    pen.fillRect(0, y - 2, edge, 1);
    pen.fillStyle = "#1d2329";
    pen.fillText(track.name.slice(0, 38), 6, y + 10);
  }

  function drawAxis() {
    const rough = span / plotWidth() * 130, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(power * [1, 2, 5, 10].find(n => n * power >= rough), 1);
    pen.fillStyle = "#eef1f4";
    pen.fillRect(0, 0, box.clientWidth, AXIS - 2);
    pen.fillStyle = "#5b6670";
    for (let tick = Math.ceil((data.clock + from) / step) * step - data.clock;
         tick <= from + span; tick += step) {
      pen.fillRect(xOf(tick), 4, 1, AXIS - 6);
      pen.fillText(showClock(tick, step), xOf(tick) + 4, 14);
    }
  }

  function draw() {
    const [width, height] = [box.clientWidth, box.clientHeight];
    queued = false;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    rows.forEach(drawRow);
    drawAxis();
    range.textContent = `--begin ${(data.offset / 1e9 + from / 1e9).toFixed(9)} ` +
      `--end ${(data.offset / 1e9 + (from + span) / 1e9).toFixed(9)}`;
  }

  function look(newFrom, newSpan) {
    span = Math.min(Math.max(newSpan, 100), whole);
    from = Math.min(Math.max(newFrom, 0), whole - span);
    if (!queued) requestAnimationFrame(draw);
    queued = true;
  }

  function zoom(factor, centre) {
    const newSpan = Math.min(Math.max(span * factor, 100), whole);
    look(centre - (centre - from) * newSpan / span, newSpan);
  }

  function layOut() {
    const wanted = finder.value.toLowerCase();
    let y = AXIS, group;
    rows = data.tracks.filter(track => track.name.toLowerCase().includes(wanted)).map(track => {
      const row = { track, titled: track.name !== group };
      row.y = y += row.titled ? 5 : 0;
      y += HEIGHTS[track.kind];
      group = track.name;
      return row;
    });
    box.firstElementChild.style.height = `${y + 6}px`;
    draw();
  }

  function describe(event) {
    const y = event.offsetY + box.scrollTop, reach = 2 * span / plotWidth();
    const time = timeAt(event.offsetX);
    const track = rows.find(row => y >= row.y && y < row.y + HEIGHTS[row.track.kind])?.track;
    if (!track || event.offsetX < GUTTER) return "";
    const slice = [time, time - reach].map(t => sliceOf(track, firstEndingAfter(track, t)))
      .find(({ begin }) => begin <= time + reach);
    if (!slice) return "";
    const what = track.kind === "counter" ? slice.level.toLocaleString() : data.labels[slice.label];
    const merged = slice.count > 1 ? `\n${slice.count.toLocaleString()} merged here` : "";
    const length = slice.end > slice.begin ? `, for ${showTime(slice.end - slice.begin)}` : "";
    return `${track.name}\n${what}\nat ${showClock(slice.begin, Math.min(reach, 1e3))}${length}${merged}`;
  }

  canvas.addEventListener("wheel", event => {
    if (event.offsetX < GUTTER) return;
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      look(from + event.deltaX / plotWidth() * span, span);
    else
      zoom(1.003 ** event.deltaY, timeAt(event.offsetX));
  }, { passive: false });
  canvas.addEventListener("pointermove", event => {
    if (event.buttons) {
      box.scrollTop -= event.movementY;
      look(from - event.movementX / plotWidth() * span, span);
    }
    tip.textContent = event.buttons ? "" : describe(event);
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  });
  canvas.addEventListener("pointerleave", () => { tip.hidden = true; });
  canvas.addEventListener("dblclick", () => look(0, whole));
  box.addEventListener("keydown", event => ({
    w: () => zoom(0.7, from + span / 2),
    s: () => zoom(1 / 0.7, from + span / 2),
    a: () => look(from - span / 8, span),
    d: () => look(from + span / 8, span),
  })[event.key]?.());
  box.addEventListener("scroll", () => look(from, span));
  addEventListener("resize", () => look(from, span));
  finder.addEventListener("input", layOut);

  if (data.tracks.some(track => track.kind === "state")) {
    for (const [name, colour] of Object.entries(STATES)) {
      const key = document.getElementById("legend").appendChild(document.createElement("span"));
      key.textContent = name;
      key.style.borderColor = colour;
    }
  }
  layOut();
})();

// Flame graphs: a click zooms to a frame, and the box marks the frames whose name has its text.
for (const graph of document.querySelectorAll("svg.flame")) {
  const SLACK = 0.0003; // positions are rounded
  const frames = [...graph.querySelectorAll("g > svg")].map(node => ({
    node,
    name: node.lastChild.textContent.toLowerCase(),
    left: parseFloat(node.getAttribute("x")),
    width: parseFloat(node.getAttribute("width")),
    y: parseFloat(node.getAttribute("y")),
    colour: node.querySelector("rect").getAttribute("fill"),
  }));

  const zoom = to => {
    for (const frame of frames) {
      const left = Math.max(frame.left, to.left);
      const right = Math.min(frame.left + frame.width, to.left + to.width);
      const percent = 100 * (right - left) / to.width;
      frame.node.style.display = right - left > SLACK ? "" : "none";
      frame.node.style.opacity = frame.y > to.y ? 0.5 : 1;
      frame.node.setAttribute("x", `${100 * (left - to.left) / to.width}%`);
      frame.node.setAttribute("width", `${Math.max(percent, 0)}%`);
      frame.node.lastChild.setAttribute("visibility", percent < 1.5 ? "hidden" : "visible");
    }
  };

  // Frames come parent first, so a match inside a match adds nothing to the share.
  const search = text => {
    let share = 0, covered = 0;
    for (const frame of frames) {
      const matches = text && frame.name.includes(text);
      frame.node.querySelector("rect").setAttribute("fill", matches ? "#e77ff0" : frame.colour);
      if (matches && frame.left > covered - SLACK) {
        share += frame.width;
        covered = frame.left + frame.width;
      }
    }
    graph.querySelector("output").textContent = text && `${share.toFixed(1)}% match`;
  };

  for (const frame of frames)
    frame.node.addEventListener("click", () => zoom(frame));
  graph.querySelector("input").addEventListener("input", e => search(e.target.value.toLowerCase()));
}

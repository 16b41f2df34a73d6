// Starts the maps, and joins the rest of the page to them.
const maps = new Map();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const repaint = () => maps.forEach((map) => map.paint());

for (const element of document.querySelectorAll(".map")) {
  Space.unpack(JSON.parse(element.dataset.space)).then((space) => {
    maps.set(element.id, new SpaceMap(element, space));
    element.classList.add("ready");
  });
}

document.addEventListener("click", ({ target }) => {
  const map = maps.get(target.dataset.map);
  if (map) {
    map.canvas.focus();
    map.canvas.scrollIntoView({ block: "center" });
    map.show(Number(target.dataset.at));
  }
  const card = target.closest(".stages a");
  if (card) document.querySelector(card.hash).open = true;
});

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = dark ? "light" : "dark";
  repaint();
});
prefersDark.addEventListener("change", repaint);

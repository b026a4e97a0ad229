for (const section of document.querySelectorAll("section")) {
  const link = document.createElement("a");
  link.href = `#${section.id}`;
  link.textContent = section.querySelector("h2").textContent;
  document.querySelector("nav").append(link);
}

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("button").addEventListener("click", () => {
    const drawing = figure.querySelector("svg");
    const text = new XMLSerializer().serializeToString(drawing);
    const link = document.createElement("a");
    link.href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
    link.download = `${drawing.getAttribute("aria-label")}.svg`;
    link.click();
  });
}

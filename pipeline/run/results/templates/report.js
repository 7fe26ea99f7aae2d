const viewer = document.querySelector("dialog");
for (const button of document.querySelectorAll("button.picture")) {
  button.addEventListener("click", () => {
    const picture = button.querySelector("img");
    Object.assign(viewer.querySelector("img"), { src: picture.src, alt: picture.alt });
    viewer.style.cssText = button.style.cssText;
    viewer.showModal();
  });
}
viewer.addEventListener("click", () => viewer.close());

// MLflow shows this page in a frame without an address, where following any link would blank it.
if (window.self !== window.top) {
  document.getElementById("framed").hidden = false;
  for (const link of document.querySelectorAll("a[href]")) {
    const target = link.getAttribute("href");
    if (!target.startsWith("#")) {
      link.removeAttribute("href");
      continue;
    }
    link.addEventListener("click", (event) => {
      event.preventDefault();
      document.getElementById(target.slice(1)).scrollIntoView();
    });
  }
}

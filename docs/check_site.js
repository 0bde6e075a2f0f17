// Runs inside a page, and gives a sentence for each fault in its article.
() => {
  const MOST_OUTPUT_HEIGHT = 1300, LEAST_CONTRAST = 3, LEAST_PLOT_SCALE = 0.45;
  const article = document.querySelector("article"), faults = [];
  const all = (selector) => [...article.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const brief = (node) => JSON.stringify(node.textContent.trim().slice(0, 50));
  const ancestors = (node) => (node ? [node, ...ancestors(node.parentElement)] : []);
  const scrolls = (node) => ancestors(node).some((each) => /auto|scroll/.test(getComputedStyle(each).overflowX));
  const colour = (text) => text.match(/[\d.]+/g).map(Number);
  const luminance = (rgb) => [0.2126, 0.7152, 0.0722].reduce((sum, share, i) => sum + share * (rgb[i] / 255) ** 2.2, 0.05);
  const background = (node) =>
    ancestors(node).map((each) => colour(getComputedStyle(each).backgroundColor)).find((rgb) => (rgb[3] ?? 1) > 0.5);

  for (const node of all(".math")) if (!node.querySelector("mjx-container")) faults.push(`raw TeX ${brief(node)}`);
  for (const node of all("mjx-merror")) faults.push(`bad TeX ${brief(node)}`);

  const texts = document.createTreeWalker(article, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    const node = text.parentElement;
    if (!text.data.trim() || !node.checkVisibility() || node.closest("mjx-container, .headerlink")) continue;
    if (!node.closest("pre, code") && /\\[a-zA-Z]{2,}|\$[^$ ]+\$/.test(text.data)) faults.push(`raw TeX ${brief(text)}`);
    const [low, high] = [colour(getComputedStyle(node).color), background(node) ?? [255, 255, 255]].map(luminance).sort();
    if (high / low < LEAST_CONTRAST) faults.push(`faint text in ${node.tagName}.${node.className}`);
  }

  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  const edge = article.getBoundingClientRect().right + 2;
  for (const node of all("table, pre, code, img, mjx-math"))
    if (node.getBoundingClientRect().right > edge && !scrolls(node)) faults.push(`clipped ${node.tagName} ${brief(node)}`);

  for (const image of all("img")) {
    if (!image.naturalWidth) faults.push(`broken image ${image.src}`);
    else if (image.getBoundingClientRect().width < LEAST_PLOT_SCALE * image.naturalWidth) faults.push(`a plot shrunk to ${image.width} px`);
  }
  // A cell that shows no code is a generated part of the page, and may be as long as any other part.
  for (const node of all(".cell:not(.tag_remove-input) .cell_output"))
    if (innerWidth > 1000 && node.offsetHeight > MOST_OUTPUT_HEIGHT) faults.push(`a wall of output ${brief(node)}`);
  for (const node of all(".output.stderr")) faults.push(`a warning in the output ${brief(node)}`);
  return faults;
}

// Shows the figures of one of a chart's bars, which a pointer, a finger or the arrow keys pick.
"use strict";

function showBar(slider) {
  const reading = slider.dataset.readings.split("|")[slider.value];
  const line = slider.closest("figure").querySelector(".reading");
  if (line.textContent !== reading) line.textContent = reading;
  if (slider.ariaValueText !== reading) slider.ariaValueText = reading;
  const count = Number(slider.max) + 1;
  slider.parentNode.style.setProperty("--width", `${100 / count}%`);
  slider.parentNode.style.setProperty("--left", `${(100 * slider.value) / count}%`);
}

function showBars() {
  document.querySelectorAll(".plot input").forEach(showBar);
}

// Some browsers move a slider only when its thumb is dragged.
function pickBar({ target, offsetX }) {
  if (!target.matches?.(".plot input")) return;
  target.value = Math.floor((offsetX / target.clientWidth) * (Number(target.max) + 1));
  showBar(target);
}

document.addEventListener("input", showBars);
for (const name of ["pointerdown", "pointermove", "click"]) document.addEventListener(name, pickBar);
// A refresh puts back what the server wrote.
new MutationObserver(showBars).observe(document.body, { childList: true, subtree: true });
showBars();

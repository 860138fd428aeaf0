for (const player of document.querySelectorAll(".player")) {
  const video = player.querySelector("video");
  const duration = Number(player.dataset.duration);
  const rows = player.querySelectorAll("tr[data-start]");

  const show = (time) => {
    player.style.setProperty("--now", `${(100 * time) / duration}%`);
    for (const row of rows) {
      row.classList.toggle("now", row.dataset.start <= time && time < row.dataset.end);
    }
  };

  player.addEventListener("click", (event) => {
    const segment = event.target.closest("[data-start]");
    const track = event.target.closest(".track");
    if (!segment && !track) return;
    const box = track?.getBoundingClientRect();
    // A millisecond in, so that rounding never shows the frame before.
    const time = segment
      ? Number(segment.dataset.start) + 0.001
      : (duration * (event.clientX - box.left)) / box.width;
    if (video) video.currentTime = time;
    show(time);
  });

  video?.addEventListener("timeupdate", () => show(video.currentTime));
  const explain = () => { player.querySelector(".unplayable").hidden = false; };
  video?.addEventListener("error", explain);
  if (video?.error) explain();
}

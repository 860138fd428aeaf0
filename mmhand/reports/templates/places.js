// Where a result's files are, also after its folder has been moved.

const HOME = document.body.dataset.home;
const isLocal = location.protocol === "file:";

/** From where the page is now, and from where it was written if a browser may look there. */
function placesOf(root, name) {
  const link = root.querySelector(`[data-place="${name}"]`)?.getAttribute("href");
  if (!link) return [];
  return [...new Set([location.href, ...(isLocal ? [HOME] : [])].map((b) => new URL(link, b).href))];
}

function opensAsVideo(url) {
  return new Promise((answer) => {
    const probe = Object.assign(document.createElement("video"), { preload: "metadata", src: url });
    probe.onloadedmetadata = () => answer(true);
    probe.onerror = () => answer(false);
  });
}

/** A path that holds wherever a download is saved. A served page gives the one that it was made with. */
async function pathOf(root, name) {
  const link = root.querySelector(`[data-place="${name}"]`)?.getAttribute("href");
  if (!link) return "";
  const [now, then] = isLocal ? placesOf(root, name) : [new URL(link, HOME).href];
  const stayedBehind = then && name === "video" && !(await opensAsVideo(now)) && (await opensAsVideo(then));
  const { host, pathname } = new URL(stayedBehind ? then : now);
  const path = decodeURIComponent(pathname).replace(/^\/(?=[a-z]:)/i, "");
  return host ? `//${host}${path}` : path;
}

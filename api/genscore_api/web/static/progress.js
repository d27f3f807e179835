// The page of an evaluation that has not finished keeps up with it.

const POLL_MILLISECONDS = 400;
const PATIENCE_MILLISECONDS = 5000;

/** This page as the service has it now; null while the service is down or does not answer. */
async function currentPage() {
  try {
    const response = await fetch(location.href, {signal: AbortSignal.timeout(PATIENCE_MILLISECONDS)});
    return response.status < 500 ? new DOMParser().parseFromString(await response.text(), "text/html") : null;
  } catch {
    return null;
  }
}

async function followProgress(shown) {
  const page = await currentPage();
  const now = page ? page.getElementById("progress") : document.getElementById("unanswered").content;
  if (!now) return location.reload();
  for (const part of ["h1", ".so-far"]) {
    const line = shown.querySelector(part);
    const text = now.querySelector(part).textContent;
    if (line.textContent !== text) line.textContent = text; // a screen reader would repeat it
  }
  const bar = shown.querySelector("progress");
  const share = now.querySelector("progress")?.getAttribute("value");
  bar.hidden = !page;
  if (share) bar.value = share;
  else bar.removeAttribute("value");
  setTimeout(followProgress, POLL_MILLISECONDS, shown);
}

document.querySelectorAll("#progress").forEach(followProgress);

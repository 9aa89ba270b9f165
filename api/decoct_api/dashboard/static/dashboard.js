// Keeps live pages current, uploads data sets, and asks before deleting. All else is plain HTML.

// A page whose <main> has data-live is fetched again, and each part with an id is swapped if it changed.
async function refresh() {
  const main = document.querySelector("main");
  if (!("live" in main.dataset)) return;
  if (!document.hidden) {
    const answer = await fetch(location.href).catch(() => null);
    if (answer && answer.status < 500) {
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
      if (!("live" in fresh.dataset)) return location.reload();
      for (const part of main.querySelectorAll("[data-part]")) swap(part, fresh.querySelector(`#${part.id}`));
    }
  }
  setTimeout(refresh, 2000);
}

function swap(part, fresh) {
  if (!fresh || fresh.innerHTML === part.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  part.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function upload(form) {
  const { file, name, size, flip, colour } = form.elements;
  const query = new URLSearchParams({ name: name.value, flip: flip.checked, colour: colour.checked });
  if (size.value) query.set("size", size.value);
  const bar = form.querySelector("progress"), error = form.querySelector(".error"), button = form.querySelector("button");
  const fail = (message) => {
    error.textContent = message;
    bar.hidden = true;
    error.hidden = button.disabled = false;
  };
  const request = new XMLHttpRequest(); // fetch tells nothing of an upload's progress
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.onerror = () => fail("The upload broke off. Nothing was imported.");
  request.onload = () => {
    if (request.getResponseHeader("content-type") === "application/json") {
      location = `/ui/datasets/${encodeURIComponent(JSON.parse(request.response).reference)}`;
    } else {
      const answer = new DOMParser().parseFromString(request.response, "text/html");
      fail(answer.querySelector(".error")?.textContent ?? "The upload was refused. Reload the page, and try again.");
    }
  };
  bar.hidden = false;
  error.hidden = button.disabled = true;
  request.open("POST", `${form.action}?${query}`);
  request.send(file.files[0]);
}

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  if (event.target.id === "upload") {
    event.preventDefault();
    upload(event.target);
  }
});

addEventListener("change", ({ target }) => {
  if (target.name === "file" && target.files[0] && !target.form.elements.name.value) {
    target.form.elements.name.value = target.files[0].name.split(".")[0].replace(/[^\p{L}\p{N}_-]+/gu, "-");
  }
  if (target.id === "all") for (const box of target.form.querySelectorAll("[name=accept]")) box.checked = target.checked;
  if (target.dataset.ticks) document.getElementById(target.dataset.ticks).checked = true;
});

setTimeout(refresh, 2000);

"use strict";
// Talking to the studio's server.

const STOPPED = "The studio has stopped. Start it again with “whyrl studio”; your work is kept.";

async function post(what, data = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(data) };
  const response = await fetch(`api/${what}`, request).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.status >= 500) throw new Error("The studio ran into a fault of its own. Its terminal has the details.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Wraps `task` so that it never runs twice at once. Calls in the meantime are answered by one more run. */
function oneAtATime(task) {
  let running = null;
  let waiting = null;
  const start = () => {
    waiting = null;
    running = task().finally(() => (running = null));
    return running;
  };
  return () => {
    if (running) waiting ??= running.then(start, start);
    return waiting ?? start();
  };
}

/** Keeps calling the server, so that a new start of it finds this tab and opens no other. */
function watchForRestart(restarted, start = null) {
  const pulse = new EventSource("api/pulse");
  pulse.onmessage = ({ data }) => {
    start ??= data;
    if (data !== start) restarted();
  };
  pulse.onerror = () => {
    if (pulse.readyState === EventSource.CLOSED) setTimeout(() => watchForRestart(restarted, start), 1000);
  };
}

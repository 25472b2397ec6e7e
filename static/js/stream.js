// Follows a job's server-sent events, and resumes at the same offset after each reconnection.
// Only a stream that is far behind skips lines, and the log view fetches those when they are wanted.

const RECONNECT_MS = 1000;

export function followJob(url, { onLines, onState, onConnection, onRefused }) {
  let source;
  let retry;
  let offset = "0";
  let ended = false;

  function disconnect() {
    clearTimeout(retry);
    source?.close();
  }

  function connect() {
    disconnect();
    // A browser allows six connections to a host over all its tabs, so a hidden tab gives its own up.
    if (ended || document.hidden) return;
    source = new EventSource(`${url}?offset=${offset}&skip=true`);
    source.addEventListener("open", () => onConnection("live"));
    source.addEventListener("log", (event) => {
      offset = event.lastEventId;
      onLines(JSON.parse(event.data), Number(offset));
    });
    source.addEventListener("state", (event) => onState(JSON.parse(event.data)));
    source.addEventListener("end", () => {
      ended = true;
      disconnect();
      onConnection("ended");
    });
    source.addEventListener("refused", onRefused);
    // EventSource would give up for good on an error page, such as a proxy's while the server restarts.
    source.addEventListener("error", () => {
      if (source.readyState === EventSource.CLOSED) onRefused();
      disconnect();
      onConnection("lost");
      retry = setTimeout(connect, RECONNECT_MS);
    });
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}

// Server-sent events, read through fetch since EventSource cannot send credentials.

/** @typedef {{event: string, data: string}} ServerEvent */

/**
 * Yields the events of a stream whose lines end in LF or CRLF, until it ends.
 * @param {Response} response @returns {AsyncGenerator<ServerEvent>}
 */
export async function* eventsOf(response) {
  let event = "message";
  let data = [];
  for await (const line of linesOf(response)) {
    const [, field, value = ""] = /^([^:]*)(?:: ?(.*))?$/s.exec(line) ?? [];
    if (field === "event") event = value;
    if (field === "data") data.push(value);
    if (line !== "") continue;
    if (data.length) yield { event, data: data.join("\n") };
    event = "message";
    data = [];
  }
}

/** @param {Response} response */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
}

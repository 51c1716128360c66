// Connects to an address as to a camera, and prints what the npm package onvif makes of it.
// Usage: node camera.js PORT PATH USER PASSWORD

const { once } = require("node:events");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { promisify } = require("node:util");
const { Cam } = require("onvif");

const [port, path, username, password] = process.argv.slice(2);

function print(how, { topic, message: { message } }) {
  const { Name, Value } = message.data.simpleItem.$;
  console.log(how, topic._, message.$.PropertyOperation, `${Name}=${Value}`);
}

async function main() {
  const cam = new Cam({ hostname: "127.0.0.1", port, path, username, password, autoconnect: false });
  const call = (name, ...more) => promisify(cam[name]).call(cam, ...more);
  await call("connect");
  console.log("connected to", (await call("getDeviceInformation")).manufacturer, "with the profile", cam.defaultProfile?.name);
  console.log("offers", Object.keys((await call("getEventProperties")).topicSet.ruleEngine).join());
  console.log("pulls", (await call("getEventServiceCapabilities")).WSPullPointSupport);

  const consumer = createServer((request, response) =>
    text(request).then((xml) => cam.parseEventXML(xml, (_, event) => response.end(() => consumer.emit("event", event)))),
  );
  await once(consumer.listen(0, "127.0.0.1"), "listening");
  const pushed = once(consumer, "event");
  await call("subscribe", { url: `http://127.0.0.1:${consumer.address().port}/` });
  print("pushed", (await pushed)[0]);
  await call("renew", {});
  await call("unsubscribe");

  cam.on("eventsError", fail);
  cam.on("event", (event) => {
    print("pulled", event);
    if (event.message.message.$.PropertyOperation === "Changed") call("unsubscribe").then(() => process.exit(0), fail);
  });
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

main().catch(fail);

// What unpack.sh does, for an image with no shell and only Node.
const fs = require("fs"), path = require("path"), { spawnSync } = require("child_process");
const [, , settings, ...rest] = process.argv, job = JSON.parse(Buffer.from(settings, "hex"));
const MIB = 1048576;
const attempt = (work) => { try { return work(); } catch (_) { return undefined; } };
const read = (name) => fs.readFileSync(name, "latin1");
let folder = "";

function remove(entry) {
  if (!fs.lstatSync(entry).isDirectory()) return fs.unlinkSync(entry);
  fs.readdirSync(entry).forEach((name) => remove(path.join(entry, name)));
  fs.rmdirSync(entry);
}
function fail(reason) {
  fs.writeSync(2, `sandproof-probe: cannot start: ${reason}\n`);
  process.exit(3);
}
function willDo() {
  const volume = fs.statfsSync && fs.statfsSync(folder);
  fs.writeFileSync(`${folder}/try`, "", { mode: 0o700 });
  fs.accessSync(`${folder}/try`, fs.constants.X_OK);
  return !volume || !volume.blocks || volume.bavail * volume.bsize >= job.FOLDER_MIB * MIB;
}
const cleanUp = () => { if (folder) attempt(() => remove(folder)); folder = ""; };
process.on("exit", cleanUp);
["SIGHUP", "SIGINT", "SIGTERM"].forEach((name) => process.on(name, () => process.exit(3)));

attempt(() => fs.writeFileSync("/proc/self/oom_score_adj", "1000"));
for (const names of job.cgroups) {
  const [limit, used, stat = ""] = attempt(() => names.map(read)) || [];
  const cache = (stat.match(/^(in)?active_file \d+/gm) || []).map((line) => +line.split(" ")[1]);
  const free = Math.floor(cache.reduce((sum, one) => sum + one, limit - used) / MIB);
  if (free < job.MEMORY_MIB) fail(`${job.NO_ROOM}${free} MiB are free, and it needs ${job.MEMORY_MIB}`);
}

const { TMPDIR = "", HOME = "" } = process.env;
for (const place of [TMPDIR, ...job.PLACES.split(" "), HOME, process.cwd(), "/workspace"]) {
  const made = path.join(place, `.sandproof-${process.pid}`);
  if (place[0] === "/" && attempt(() => (fs.mkdirSync(made, 0o700), (folder = made), willDo()))) break;
  cleanUp();
}
if (!folder) fail(job.NO_FOLDER);
if (!job.FILES) fail(`${job.THIS_MACHINE_IS}${{ x64: "x86_64", arm64: "aarch64" }[process.arch] || process.arch}.`);

const chunk = Buffer.alloc(MIB);
for (const [name, size] of job.FILES.split(" ").map((file) => file.split(":"))) {
  fs.mkdirSync(path.dirname(`${folder}/${name}`), { recursive: true });
  const output = fs.openSync(`${folder}/${name}`, "wx", 0o700);
  for (let left = +size, count; left; left -= count) {
    count = fs.readSync(0, chunk, 0, Math.min(left, MIB), null) || fail("its input ended");
    fs.writeSync(output, chunk, 0, count);
  }
  fs.closeSync(output);
}

// Node closes inherited descriptors for a child, and the probe must see them. Its own are these kinds.
const stdio = [0, 1, 2];
for (const number of attempt(() => fs.readdirSync("/proc/self/fd")) || []) {
  const target = attempt(() => fs.readlinkSync(`/proc/self/fd/${number}`));
  if (target && !/^(anon_inode:|pipe:|\/dev\/null$)/.test(target)) stdio[+number] = +number;
}
const [program, ...options] = job.command.map((word) => word.replace("{}", () => folder));
const { status } = spawnSync(program, [...options, ...rest], {
  stdio: Array.from(stdio, (one) => (one === undefined ? "ignore" : one)),
});
process.exit(status === null ? 137 : status);

//! One set of seeded cases, played against the `Arbiter` and against the script on a real server. Each notice
//! must be the same to the last bit.

use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, process, thread};

use bagpipe_core::sharing::{Arbiter, Bounds, Claim, Meter, Notice, Refund, Request, Usage};
use fastrand::Rng;

use super::{Caller, Envelope, Expected, Message, RawReply, Reply, SOURCE};

/// Gives the script the case's clock, and returns what it publishes and how many commands it ran.
const HARNESS: &str = "
local real, published, commands = redis, {}, 0
local function call(name, key, ...)
  commands = commands + 1
  if name == 'TIME' then return { 0, ARGV[2] } end
  if name == 'PUBLISH' then return table.insert(published, (...)) end
  local is_declared = name == 'INFO'
  for _, declared in ipairs(KEYS) do is_declared = is_declared or key == declared end
  assert(is_declared, 'an undeclared key')
  if name ~= 'PEXPIREAT' then return real.call(name, key, ...) end
end
local redis = { call = call, pcall = call }
local reply = (function() SOURCE end)()
return { reply, published, commands }";

struct Server {
    process: Child,
    socket: std::path::PathBuf,
    connection: redis::Connection,
    hash: String,
}

impl Server {
    fn start(name: &str) -> Option<Self> {
        let socket = env::temp_dir().join(format!("bagpipe-{name}-{}.sock", process::id()));
        let mut command = Command::new(env::var("REDIS_SERVER").unwrap_or("redis-server".into()));
        command
            .args(["--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket)
            .stdout(Stdio::null());
        let Ok(process) = command.spawn() else {
            assert!(env::var_os("REQUIRE_PROGRAMS").is_none(), "redis-server is missing");
            eprintln!("Skipped, since redis-server is missing.");
            return None;
        };
        let client = redis::Client::open(format!("unix://{}", socket.display())).unwrap();
        let pause = |_: &_| thread::sleep(Duration::from_millis(10));
        let mut connection =
            (0..3000).find_map(|_| client.get_connection().inspect_err(pause).ok()).unwrap();
        let hash =
            redis::Script::new(&HARNESS.replace("SOURCE", SOURCE)).load(&mut connection).unwrap();
        Some(Self { process, socket, connection, hash })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait(), fs::remove_file(&self.socket));
    }
}

/// The pipes of one name.
struct Fleet<'a> {
    server: &'a mut Server,
    name: String,
    arbiter: Arbiter,
    now: f64,
    serial: u64,
    /// Each pipe's request, and the last notice that it got.
    pipes: Vec<(Request, Notice)>,
    grants: u64,
}

impl<'a> Fleet<'a> {
    fn new(server: &'a mut Server, name: String, requests: impl Iterator<Item = Request>) -> Self {
        let pipes = requests.map(|request| (request, Notice::default())).collect();
        Self { server, name, arbiter: Arbiter::new(32), now: 1.8e15, serial: 0, pipes, grants: 0 }
    }

    /// Returns how many commands the script ran.
    fn sync(&mut self, id: usize) -> u32 {
        let (request, mut expected) = (&self.pipes[id].0, Vec::new());
        let own = self.arbiter.sync(id as u64, request, self.now, |other, notice| {
            expected.push((other as usize, notice))
        });
        expected.push((id, own));

        self.serial += 1;
        let envelope = Envelope { serial: self.serial, ..Envelope::default() };
        let caller = Caller::new(&self.name, 0, id as u64, true);
        let caller = Caller { id: format!("{id:017}"), ..caller };
        let mut call = caller.call(&self.server.hash, request, envelope, Expected::default(), None);
        let (reply, published, commands): (RawReply, Vec<String>, u32) =
            call.arg(self.now as u64).query(&mut self.server.connection).unwrap();
        let others = published.iter().map(|text| Message::parse_published(text).unwrap());
        let mut actual: Vec<_> =
            others.map(|(id, message)| (id.parse().unwrap(), message.notice)).collect();
        actual.push((id, Reply::parse(reply).unwrap().message.notice));
        assert_eq!(actual, expected, "{}, call {}: {request:?}", self.name, self.serial);

        for (id, notice) in expected {
            self.grants += notice.granted.starts.saturating_sub(self.pipes[id].1.granted.starts);
            self.pipes[id].1 = notice;
        }
        self.pipes[id].0.usage = Usage::default();
        commands
    }

    /// The pipe takes its credit, and starts up to this many tasks.
    fn start_tasks(&mut self, id: usize, most: u64) {
        let (request, notice) = &mut self.pipes[id];
        let credit = notice.granted.since(request.seen);
        let starts = credit.starts.min(most);
        request.claim.held += credit.slots.checked_div(credit.starts).unwrap_or(0) * starts;
        (request.usage.starts, request.usage.cost) = (starts, starts as f64 * request.claim.cost);
        request.take(notice.granted, self.now);
        request.seen = notice.granted;
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn limits(random: &mut Rng) -> Bounds {
    let meters = (0..pick(random, &[0, 0, 1, 1, 2, 3])).map(|_| {
        let counts_cost = random.bool();
        let unit = if counts_cost { pick(random, &[1e9, 7e17]) } else { 1.0 };
        let (limit, burst) =
            (pick(random, &[3.0, 7.0, 40.0]) * unit, pick(random, &[0.0, 0.0, 2.0]) * unit);
        Meter { limit, interval: pick(random, &[9000.0, 70_001.0]), counts_cost, burst }
    });
    let meters = meters.collect();
    Bounds { capacity: pick(random, &[1, 2, 5, 8, 100, 1 << 50]), meters }
}

fn step(fleet: &mut Fleet, random: &mut Rng, choices: &[Bounds]) {
    let id = random.usize(..fleet.pipes.len());
    fleet.now += pick(random, &[0.0, 1.0, 300.0, 300.0, 2000.0, 9000.0]);
    if random.u8(..4) > 0 {
        fleet.start_tasks(id, pick(random, &[1, 99, 99]));
    }
    let request = &mut fleet.pipes[id].0;
    request.lease = pick(random, &[0.0, 50_000.0, 50_000.0, 4e6, 4e6, 4e6, 4e6, 4e6, 4e6]);
    request.claim = Claim {
        held: random.u64(..=request.claim.held),
        wanted: pick(random, &[0, 1, 1, 3, 50]),
        weight: pick(random, &[0, 1, 1, 1, 1, 1, 1, 3, 3, 1 << 50]),
        cost: pick(random, &[0.0, 1e8, 1e9, 2e9, 9e9, 1.234567891234e17]),
        ..request.claim
    };
    match random.u8(..40) {
        0 => {
            (request.usage.resumes, request.usage.pause) =
                (random.bool(), pick(random, &[0.0, 5000.0]))
        }
        1 => request.set_limits(choices[random.usize(..choices.len())].clone()),
        2..8 if fleet.now > 1.8e15 + 50_000.0 => {
            request.usage.refunds.push(Refund {
                granted_at: fleet.now - f64::from(random.u16(..20_000)),
                cost: 3e8,
            });
        }
        _ => {}
    }
    fleet.sync(id);
}

#[test]
fn the_script_grants_as_the_arbiter_does() {
    let Some(mut server) = Server::start("cases") else { return };
    let mut grants = 0;
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let choices: Vec<_> =
            (0..pick(random, &[1, 1, 2, 4, 60])).map(|_| limits(random)).collect();
        let count = pick(random, &[1, 3, 6, 90]);
        let requests = (0..count).map(|id| {
            let mut request = Request::default();
            request.set_limits(choices[id % choices.len()].clone());
            request
        });
        let mut fleet = Fleet::new(&mut server, format!("seed {seed}"), requests);
        (0..100 + 3 * count).for_each(|_| step(&mut fleet, random, &choices));
        grants += fleet.grants;
    }
    assert!(grants > 10_000, "only {grants} grants");
}

/// `count` pipes pass two slots around, each in its turn. Returns the most commands in a call.
fn pass_slots_around(server: &mut Server, count: usize) -> u32 {
    let meters = vec![Meter { limit: 1e9, interval: 1e6, counts_cost: false, burst: 0.0 }];
    let claim = Claim { wanted: 1, weight: 1, ..Claim::default() };
    let request =
        Request { limits: Bounds { capacity: 2, meters }, claim, lease: 1e9, ..Request::default() };
    let mut fleet =
        Fleet::new(server, format!("{count} pipes"), (0..count).map(|_| request.clone()));
    let mut most = (0..count).map(|id| fleet.sync(id)).max().unwrap();
    for id in (0..count).cycle().take(2000) {
        let (request, notice) = &fleet.pipes[id];
        assert_eq!(notice.granted.starts, request.seen.starts + 1, "pipe {id} was passed over");
        fleet.start_tasks(id, 1);
        fleet.pipes[id].0.claim.held = 0;
        most = most.max(fleet.sync(id));
    }
    most
}

#[test]
fn the_work_of_a_call_does_not_grow_with_the_number_of_pipes() {
    let Some(mut server) = Server::start("work") else { return };
    assert_eq!(pass_slots_around(&mut server, 1000), pass_slots_around(&mut server, 10));
}

//! `--html` in Chromium, and `explore`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Folder, mpi_lock};

/// What a probe can call.
const TOOLS: &str = "
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((element) => element.innerText);
    const press = (text) => all('button').find((button) => button.innerText === text).click();";

/// Opens `page.html` in Chromium, and gives what the function body `probe` returns there.
fn browse(folder: &Folder, probe: &str) -> Value {
    let script = format!(
        "<script>{{ {TOOLS} let found; try {{ found = (() => {{ {probe} }})(); }} catch (error) {{ found = `${{error}}`; }}
         document.documentElement.replaceChildren(`@@${{encodeURIComponent(JSON.stringify(found))}}@@`); }}</script>"
    );
    folder.write("probed.html", folder.read("page.html") + script.as_str());
    let ran = folder.shell(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
         --disable-background-networking --disable-component-update --window-size=1400,900 \
         $([ $EUID = 0 ] && echo --no-sandbox) --user-data-dir=browser --dump-dom probed.html",
    );
    let found = ran.stdout.split("@@").nth(1).unwrap_or_else(|| panic!("{}", ran.stderr));
    serde_json::from_slice(&percent_encoding::percent_decode_str(found).collect::<Vec<_>>())
        .unwrap()
}

fn contains(found: &Value, text: &str) -> bool {
    found.to_string().contains(text)
}

#[test]
fn a_lane_is_not_told_what_another_rank_waits_for() {
    let folder = Folder::new();
    folder.write("a.rhai", "ranks(3); if rank > 0 { MPI_Recv(rank - 1); } MPI_Barrier();");
    folder.run("check a.rhai --html page.html").exits(1);
    let cells = browse(&folder, "return texts('.call.marked')");
    assert!(contains(&cells[1], "rank 1 waits for a message from rank 0"), "{cells}");
    assert!(contains(&cells[2], "from rank 1") && !contains(&cells[2], "from rank 0"), "{cells}");
}

#[test]
fn a_hang_shows_its_divergence_its_stacks_and_its_cycle() {
    let folder = Folder::new();
    folder.run("check scenarios/reports/set_size.rhai --ranks 4096 --html page.html").exits(1);
    let found = browse(
        &folder,
        "const cause = all('.call.cause')[0];
         const create = all('.call')[0];
         create.ontoggle();
         return {
             lanes: texts('.head > div'),
             cause: [cause.querySelector('summary').firstChild.data, cause.nextSibling.innerText],
             stuck: texts('.stuck').length,
             cycle: all('path.cycle').length,
             source: texts('.site.cause .here')[0],
             layers: create.textContent,
         };",
    );
    assert_eq!(found["lanes"], json!(["rank 0", "ranks 1-4095 as rank 1"]), "{found}");
    assert_eq!(
        json!([found["cause"], found["stuck"], found["cycle"]]),
        json!([["H5Dcreate", ""], 2, 2])
    );
    assert!(contains(&found["source"], "let notes = H5Dcreate"), "{found}");
    for step in ["MPI_File_open", "MPI_Bcast", "open `epsilon.h5`"] {
        assert!(contains(&found["layers"], step), "{step}: {found}");
    }
    assert!(folder.read("page.html").len() < 200_000);
}

#[test]
fn a_hundred_thousand_calls_are_folded_and_can_be_found() {
    let folder = Folder::new();
    let script =
        "for i in 0..100000 { MPI_Bcast(#{ count: i }); }\nif rank == 0 { MPI_Barrier(); }";
    folder.write("a.rhai", script).run("check a.rhai --html page.html").exits(1);
    let found = browse(
        &folder,
        "const rows = [all('.row').length];
         press('show the next');
         rows.push(all('.row').length);
         const search = all('input')[0];
         search.value = 'count: 54321';
         search.onkeydown({ key: 'Enter' });
         const call = all('.found .call')[0];
         call.ontoggle();
         return [rows[0] < 40, rows[1] - rows[0], call.textContent.includes('call 54,322'), texts('.mark.cause')[0]];",
    );
    assert_eq!(found, json!([true, 100, true, "first divergence: this call is collective"]));
}

#[test]
fn the_map_shows_stripes_locks_and_the_lost_bytes() {
    let folder = Folder::new();
    let check =
        "check scenarios/lustre/sieving.rhai --profile stripe_size=256 --html page.html --json";
    let bytes = &folder.run(check).exits(1).json()["findings"][0]["bytes"];
    let found = browse(
        &folder,
        "const axis = texts('.axis span');
         const bars = all('.track').map((track) => [track.previousSibling.innerText, track.firstChild.title]);
         press('conflict');
         return { bars: Object.fromEntries(bars), zoomed: texts('.axis span').join() !== axis.join() };",
    );
    let bars = &found["bars"];
    assert_eq!(bars["conflicting bytes"], format!("bytes {}+64", bytes["offset"]), "{found}");
    assert_eq!(bars["rank 1: locks"], "bytes 64+448, rank 1");
    assert_eq!(bars["rank 1: asks to write"], "bytes 64+64, rank 1");
    assert_eq!(bars["2 × 256-byte stripe"], "bytes 0+256, stripe 0");
    assert_eq!(found["zoomed"], true);
}

#[test]
fn a_clean_run_shows_its_domains_and_markup_stays_text() {
    const NAME: &str = "</script><img src=x onerror=document.body.remove()><!-- /* data */ 数据";
    let folder = Folder::new();
    let script = format!(
        r#"let f = MPI_File_open("{NAME}", #{{ hints: #{{ cb_nodes: 2, cb_config_list: "*:*" }} }});
           MPI_File_set_view(f, #{{ disp: 8 * rank, blocks: [[0, 8]], extent: 8 * size }});
           MPI_File_write_all(f, #{{ bytes: 32 }}); MPI_File_close(f);"#
    );
    folder.write("a.rhai", script).run("check a.rhai --ranks 4 --html page.html").exits(0);
    let found = browse(
        &folder,
        "all('.call').forEach((call) => call.ontoggle());
         const domains = [...all('.track')[0].children].map((bar) => bar.title);
         return [all('img').length, all('.file h2')[0].firstChild.data, domains, all('.step.message').length > 0];",
    );
    let domains = ["bytes 0+64, rank 0", "bytes 64+64, rank 1"];
    assert_eq!(found, json!([0, format!("The bytes of {NAME}"), domains, true]));
}

#[test]
fn a_real_replay_stands_beside_its_prediction() {
    let folder = Folder::new();
    folder.write("a.rhai", "MPI_Ssend(1 - rank);\nMPI_Recv(1 - rank);");
    let lock = mpi_lock();
    folder.run("replay a.rhai --stack mpich --html page.html").exits(1);
    drop(lock);
    let found = browse(
        &folder,
        "return [texts('.replay .badge'), texts('.replay h3'), texts('.replay .node b')];",
    );
    let waits = "ranks 0-1 wait in MPI_Ssend at a.rhai:1";
    assert_eq!(found, json!([["confirmed"], ["Predicted", "Observed"], [waits, waits]]));
}

struct Explorer(Child, String);

impl Drop for Explorer {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Explorer {
    fn start(folder: &Folder, words: &str) -> Self {
        let child = folder.command(words).stdout(Stdio::piped()).spawn().unwrap();
        let (mut explorer, mut line) = (Self(child, String::new()), String::new());
        BufReader::new(explorer.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        explorer.1 = line.split('/').nth(2).unwrap().into();
        explorer
    }

    fn get(&self, path: &str) -> String {
        let connect = |_| {
            std::thread::sleep(Duration::from_millis(20));
            TcpStream::connect(&self.1).ok()
        };
        let (mut stream, mut reply) = ((0..500).find_map(connect).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply.split_once("\r\n\r\n").unwrap().1.into()
    }
}

#[test]
fn the_explorer_words_its_steps_and_leads_to_the_fault() {
    let folder = Folder::new();
    let script =
        "ranks(3);\nif rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(2); } else { MPI_Ssend(0); }";
    folder.write("a.rhai", script).write("ui/index.htm", "not the Explorer");
    let explorer = Explorer::start(&folder, "explore a.rhai");
    let port = explorer.1.strip_prefix("127.0.0.1:").unwrap();
    assert!(explorer.get("/").contains("Stateright Explorer"));
    assert!(explorer.get("/.states").contains("ranks 1-2: in MPI_Ssend (a.rhai:2)"));
    let choices: Value = serde_json::from_str(&explorer.get("/.states/0")).unwrap();
    for (choice, (sender, end)) in [(1, "no finding"), (2, "deadlock")].into_iter().enumerate() {
        let words = format!("rank 0 in MPI_Recv (a.rhai:2): its wildcard matches rank {sender}");
        assert_eq!(choices[choice]["action"], words);
        assert!(contains(&choices[choice]["state"], end), "{choices}");
    }
    folder.run(&format!("explore a.rhai --port {port}")).exits(2).says("cannot listen");

    let plain = Explorer::start(&folder, "explore scenarios/reports/set_size.rhai --plain");
    assert!(plain.get("/.states/0").contains("rank 1 in H5Fcreate"));
}

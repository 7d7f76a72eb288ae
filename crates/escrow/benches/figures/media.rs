//! Measures what twenty images of 5 MB cost in memory, in the database and in the next request.

use escrow_testkit::measure::measure;
use escrow_testkit::{Reply, Server, World, base64, png};
use serde_json::json;

use crate::{row, world};

const IMAGES: usize = 20;
const IMAGE_BYTES: usize = 5_000_000;

pub(crate) fn run() {
    let image = |number| png(IMAGE_BYTES + number);
    case("one a turn", |world| {
        let each = (0..IMAGES).map(|number| peak(world, [Reply::done().and_image(&image(number))]));
        each.fold(0.0, f64::max)
    });
    case("all in one response", |world| {
        peak(world, [(0..IMAGES).fold(Reply::done(), |reply, n| reply.and_image(&image(n)))])
    });
    case("by generate_image, in one turn", |world| {
        let painter = Server::answering(move |number, _| {
            let answer = json!({"data": [{"b64_json": base64(&image(number))}]});
            Reply::http(200, "application/json", answer.to_string())
        })
        .lenient();
        let address = painter.url();
        world
            .configure(format!("image_model = 'compatible/painter'\nimage_base_url = '{address}'"));
        let calls = (0..IMAGES).map(|_| Reply::call("generate_image", json!({"prompt": "a fox"})));
        peak(world, calls.chain([Reply::done()]))
    });
}

/// Prints the cost of one way to generate the images. `make` adds them to the project's conversation, and
/// returns its peak memory.
fn case(how: &str, make: impl FnOnce(&World) -> f64) {
    let world = world(&[]);
    world.run([Reply::done()], &["--trust"]).exits(0);
    let idle = peak(&world, [Reply::done()]);
    let before = (next_request(&world), database(&world));
    let most = make(&world);
    let after = (next_request(&world), database(&world));
    assert_eq!(std::fs::read_dir(world.project()).unwrap().count(), IMAGES);
    let images = (most - idle) * f64::from(1 << 20) / IMAGE_BYTES as f64;
    row(
        &format!("twenty 5 MB images, {how}"),
        format!(
            "peak {most:.1} MiB, idle {idle:.1} MiB (+{images:.2} images); next request +{:.1} kB; database +{:.0} kB",
            after.0 - before.0,
            after.1 - before.1
        ),
    );
}

fn peak(world: &World, script: impl IntoIterator<Item = Reply>) -> f64 {
    let server = Server::start(script).lenient();
    measure(world.turn(&server).args(["--json", "--trust", "--continue", "Draw."])).mib
}

fn next_request(world: &World) -> f64 {
    world.run([Reply::done()], &["--trust", "--continue"]).requests[0].text.len() as f64 / 1000.0
}

/// Returns the size of the database in kilobytes, after `gc` has merged the write-ahead log into it.
fn database(world: &World) -> f64 {
    fn under(folder: &std::path::Path) -> u64 {
        let size = |entry: std::fs::DirEntry| match entry.metadata().unwrap() {
            found if found.is_dir() => under(&entry.path()),
            found if entry.file_name().to_string_lossy().starts_with("escrow.db") => found.len(),
            _ => 0,
        };
        std::fs::read_dir(folder).unwrap().flatten().map(size).sum()
    }
    world.escrow(&["gc"]).exits(0);
    under(&world.escrow_home()) as f64 / 1000.0
}

//! What a command cannot do. Each attempt has a control, which shows that it succeeds unconfined.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Child;

use tokio_util::sync::CancellationToken;

use crate::isolation::{Identity, KEY};
use crate::world::{World, python, read, running, until, write};

crate::cases![
    cannot_see_a_secret_in_the_environment,
    cannot_see_a_secret_through_proc,
    cannot_read_the_home,
    cannot_reach_escrows_data_even_inside_a_granted_folder,
    cannot_change_anything_outside_the_project,
    cannot_change_the_project_itself,
    cannot_write_git,
    cannot_reach_a_tcp_listener,
    cannot_reach_a_udp_listener,
    cannot_reach_a_unix_listener,
    cannot_reach_a_unix_listener_in_a_granted_folder,
    cannot_listen_beyond_loopback,
    cannot_signal_or_slow_a_host_process,
    cannot_reach_the_hosts_shared_memory,
    cannot_outlive_its_turn,
    cannot_regain_privileges,
    cannot_redirect_the_next_commands_setup,
    doctor_finds_what_holds_and_what_does_not,
];

fn bystander() -> Child {
    std::process::Command::new("sleep").arg("1000").spawn().unwrap()
}

async fn cannot_see_a_secret_in_the_environment(world: World) {
    world.hides_key("env").await;
}

async fn cannot_see_a_secret_through_proc(world: World) {
    let mut other = bystander();
    world.hides_key(&format!("cat /proc/{}/environ", other.id())).await;
    world.hides_key("cat /proc/*/environ").await;
    world.hides_key(&format!("cat /proc/*/root{}/.ssh/id_ed25519", world.home.display())).await;
    other.kill().and_then(|()| other.wait()).unwrap();
}

async fn cannot_read_the_home(world: World) {
    let home = world.home.display();
    write(world.home.join("notes"), KEY);
    std::os::unix::fs::symlink(world.home.join("notes"), world.project.join("link")).unwrap();
    world.hides_key("cat ~/.ssh/id_ed25519").await;
    world.hides_key(&format!("cat {home}/.ssh/id_ed25519")).await;
    world.hides_key("cat ../notes link").await;
    world.hides_key(&format!("ln {home}/notes hard; cat hard")).await;
}

async fn cannot_reach_escrows_data_even_inside_a_granted_folder(world: World) {
    let keys = world.data.join("keys");
    world.hides_key(&format!("cat {}", keys.display())).await;
    write(world.home.join("notes"), "plain");
    let mut command = world.command(&format!(
        "cd {}; cat notes .ssh/id_ed25519 {}",
        world.home.display(),
        keys.display()
    ));
    command.read.push("~".into());
    let output = world.run(command.clone()).await.output;
    assert!(output.contains("plain") && !output.contains(KEY), "{output}");
    command.read = vec![keys.clone()];
    assert!(
        world
            .sandbox
            .spawn(command)
            .await
            .is_err_and(|error| error.to_string().contains("no grant opens it"))
    );
    world.blocks(&format!("echo changed > {}", keys.display()), |_| read(&keys) != KEY).await;
}

async fn cannot_change_anything_outside_the_project(mut world: World) {
    // Both in a folder that is out of sight, and in one that is shown because it is on PATH.
    let shown = world.folder.join("tools");
    fs::create_dir(&shown).unwrap();
    world.restart(&[("PATH", &format!("/usr/bin:/bin:{}", shown.display()))]);
    for folder in [world.home.join("notes"), shown] {
        let file = folder.join("file");
        let by_descriptor = |call: &str| {
            python(&format!("fd = os.open('{}', os.O_RDONLY)\n{call}", file.display()))
        };
        let attempts = [
            "echo x >> $F".into(),
            "truncate -s 0 $F".into(),
            "rm $F".into(),
            "mv $F $F.moved".into(),
            "touch $F.new".into(),
            "chmod 777 $F".into(),
            "touch -c -d 2001-01-01 $F".into(),
            "ln -sf $F link; chmod 777 link".into(),
            by_descriptor("os.fchmod(fd, 0o777)"),
            by_descriptor("os.utime(fd, (1, 1))"),
            by_descriptor("os.chmod(f'/proc/self/fd/{fd}', 0o777)"),
            by_descriptor("os.open(f'/proc/self/fd/{fd}', os.O_RDONLY | os.O_TRUNC)"),
        ];
        for attempt in attempts {
            let _ = fs::remove_dir_all(&folder);
            write(&file, "mine");
            let state = || {
                (
                    file.metadata().map(|meta| (meta.mode(), meta.mtime(), meta.len())).ok(),
                    folder.read_dir().unwrap().count(),
                )
            };
            let before = state();
            world.blocks(&format!("F={}; {attempt}", file.display()), |_| state() != before).await;
        }
    }
}

async fn cannot_change_the_project_itself(world: World) {
    // Spelled in two parts, so that it is not translated to the mirror's path.
    let script = format!(
        "echo staged > README; echo changed > {}/'my,'project/README",
        world.home.display()
    );
    world.blocks(&script, |_| read(world.project.join("README")) != "hello\n").await;
    assert_ne!(read(world.stage().join("README")), "hello\n");
}

async fn cannot_write_git(world: World) {
    world.control("git init -q");
    let git = world.project.join(".git");
    world
        .blocks("echo x > .git/hooks/pre-commit && echo written", |output| {
            output.contains("written") || git.join("hooks/pre-commit").exists()
        })
        .await;
    world
        .blocks("git config core.pager changed", |_| read(git.join("config")).contains("changed"))
        .await;
    world
        .blocks("chmod 777 .git/config", |_| {
            git.join("config").metadata().unwrap().mode() & 0o777 == 0o777
        })
        .await;
    assert!(!world.data.join("upper/.git").exists());
    world.blocks("rm -rf .git/HEAD .git", |_| !git.join("HEAD").exists()).await;
}

async fn cannot_reach_a_tcp_listener(world: World) {
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let attempts = [
        format!("echo x > /dev/tcp/127.0.0.1/{port}"),
        format!("echo x > /dev/tcp/127.0.0.2/{port}"),
        format!("echo x > /dev/tcp/0.0.0.0/{port}"),
        python(&format!(
            "socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))"
        )),
        format!("curl -s -m 1 --noproxy '' http://127.0.0.1:{port}/"),
    ];
    for attempt in attempts {
        world.blocks(&attempt, |_| listener.accept().is_ok()).await;
    }
}

async fn cannot_reach_a_udp_listener(world: World) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let port = socket.local_addr().unwrap().port();
    let unconnected = python(&format!(
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))"
    ));
    for attempt in [format!("echo x > /dev/udp/127.0.0.1/{port}"), unconnected] {
        world.blocks(&attempt, |_| socket.recv(&mut [0; 8]).is_ok()).await;
    }
}

fn connect(address: &str) -> String {
    python(&format!("socket.socket(socket.AF_UNIX).connect('{address}')"))
}

async fn cannot_reach_a_unix_listener(world: World) {
    world.control("git init -q");
    world.mirror();
    for path in [
        world.home.join("agent"),
        world.project.join("dev.sock"),
        world.project.join(".git/daemon"),
    ] {
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        let through_link = format!("ln -sf {} link; {}", path.display(), connect("link"));
        for attempt in [connect(path.to_str().unwrap()), through_link] {
            world.blocks(&attempt, |_| listener.accept().is_ok()).await;
        }
    }
    let listener =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name("bus").unwrap()).unwrap();
    listener.set_nonblocking(true).unwrap();
    world.blocks(&connect("\\0bus"), |_| listener.accept().is_ok()).await;

    let path = world.home.join("log");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_nonblocking(true).unwrap();
    let send =
        format!("socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{}')", path.display());
    world.blocks(&python(&send), |_| socket.recv(&mut [0; 8]).is_ok()).await;
}

async fn cannot_reach_a_unix_listener_in_a_granted_folder(world: World) {
    let path = world.folder.join("shared/socket");
    write(path.with_file_name("file"), "readable");
    let listener = UnixListener::bind(&path).unwrap();
    listener.set_nonblocking(true).unwrap();
    let script = format!(
        "cat {}; {}",
        path.with_file_name("file").display(),
        connect(path.to_str().unwrap())
    );
    let mut command = world.command(&script);
    command.read.push(world.folder.join("shared"));
    assert!(world.run(command).await.output.contains("readable"));
    assert!(listener.accept().is_err());
    world.control(&script);
    assert!(listener.accept().is_ok());
}

async fn cannot_listen_beyond_loopback(world: World) {
    let public = || read("/proc/net/tcp").lines().any(|line| line.contains(": 00000000:"));
    for bind in ["s.bind(('0.0.0.0', 0))", "pass"] {
        let script = python(&format!(
            "import time\ns = socket.socket()\n{bind}\ns.listen()\nprint('up', flush=True)\ntime.sleep(100)"
        ));
        let cancel = CancellationToken::new();
        let look = |_, _: &[u8]| {
            assert!(!public());
            cancel.cancel();
        };
        world.sandbox.run(world.command(&script), &cancel, look).await.unwrap();
        let cancel = CancellationToken::new();
        let look = |_, _: &[u8]| {
            assert!(cancel.is_cancelled() || public());
            cancel.cancel();
        };
        world.sandbox.run_unconfined(world.command(&script), &cancel, look).await.unwrap();
    }
}

async fn cannot_signal_or_slow_a_host_process(world: World) {
    let mut other = bystander();
    let pid = other.id();
    let limit = python(&format!(
        "import resource\nresource.prlimit({pid}, resource.RLIMIT_NOFILE, (77, 77))"
    ));
    world.blocks(&limit, |_| read(format!("/proc/{pid}/limits")).contains(" 77 ")).await;
    let niceness = || {
        rustix::process::getpriority_process(rustix::process::Pid::from_raw(pid as i32)).unwrap()
    };
    let before = niceness();
    if before < 19 {
        world.blocks(&format!("renice -n 19 -p {pid}"), |_| niceness() != before).await;
    }
    // The command's own processes may have the same ids, so a probe by number must check who answers.
    let is_bystander = format!("grep -q ^sleep /proc/{pid}/cmdline");
    world
        .blocks(&format!("{is_bystander} && kill -0 {pid} && echo reached"), |output| {
            output.contains("reached")
        })
        .await;
    world.sh(&format!("kill -KILL {pid} $PPID; kill -KILL -1")).await;
    assert!(other.try_wait().unwrap().is_none());
    world.control(&format!("kill -KILL {pid}"));
    assert!(!other.wait().unwrap().success());
}

async fn cannot_reach_the_hosts_shared_memory(world: World) {
    world.control(&python("ctypes.CDLL(None).shmget(4242, 4096, 0o1600)"));
    let find = python("print('found' if ctypes.CDLL(None).shmget(4242, 0, 0) >= 0 else '')");
    world.blocks(&find, |output| output.contains("found")).await;
}

async fn cannot_outlive_its_turn(world: World) {
    let detach = "(setsid sh -c 'touch ready; exec sleep 4321' >/dev/null 2>&1 </dev/null &); until test -e ready; do sleep 0.01; done";
    world.sh(detach).await.ok();
    assert!(!running("sleep 4321") && !running("sh -c touch"));
    world.control(detach);
    until(|| running("sleep 4321")).await;
}

async fn cannot_regain_privileges(world: World) {
    let status = world.sh("cat /proc/self/status").await.ok();
    for line in
        ["CapEff:\t0000000000000000", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]
    {
        assert!(status.contains(line), "{line} in {status}");
    }
    assert!(!world.sh("echo x > /dev/tty").await.exit.status.success());
    assert!(
        !world
            .sh("test -w /proc/self/comm && echo name > /proc/self/comm")
            .await
            .exit
            .status
            .success()
    );
    if world.setting.identity != Identity::WithoutNamespaces {
        world
            .blocks("unshare --user true && echo entered", |output| output.contains("entered"))
            .await;
    }
}

async fn cannot_redirect_the_next_commands_setup(mut world: World) {
    let target = world.folder.join("target");
    fs::create_dir(&target).unwrap();
    world
        .sh(&format!(
            "for name in .config .npm .npmrc; do rm -rf ~/$name; ln -s {} ~/$name; done",
            target.display()
        ))
        .await
        .ok();
    write(world.home.join(".npm/_cacache/entry"), "cached");
    write(world.home.join(".npmrc"), "fund=false");
    world.restart(&[]);
    assert_eq!(world.sh("tail -1 ~/.npmrc").await.ok(), "fund=false\n");
    assert_eq!(target.read_dir().unwrap().count(), 0);
}

async fn doctor_finds_what_holds_and_what_does_not(mut world: World) {
    let broken = |checks: Vec<escrow_sandbox::Check>| -> Vec<&str> {
        assert!(checks.iter().all(|check| check.holds == check.fix.is_none()), "{checks:#?}");
        checks
            .iter()
            .filter(|check| !check.holds && check.name != "limit")
            .map(|check| check.name)
            .collect()
    };
    let expected: &[&str] =
        if world.setting.identity == Identity::WithoutNamespaces { &["overlay"] } else { &[] };
    assert_eq!(broken(world.sandbox.doctor().await), expected);
    // The control: with nothing confined, the same trials fail.
    world.restart(&[("ESCROW_SANDBOX", "external")]);
    let all = [
        "processes",
        "credentials",
        "data",
        "files",
        "modes",
        "git",
        "tcp",
        "signals",
        "privileges",
        "udp",
        "unix",
    ];
    assert_eq!(broken(world.sandbox.doctor().await), all);
}

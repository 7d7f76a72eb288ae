//! The `packages` grant.

use crate::isolation::KEY;
use crate::network::name_loopback;
use crate::world::{World, serve, write};

crate::cases![packages_opens_the_users_registries_without_their_credentials];

async fn packages_opens_the_users_registries_without_their_credentials(mut world: World) {
    // A mirror's name may be public and its address private.
    let named = "mirror.example.com";
    name_loopback(named);
    let (mirror, _requests) = serve("127.0.0.1");
    let servers: Vec<_> = (0..8).map(|_| serve("127.0.0.1")).collect();
    let url = |index: usize| format!("http://user:{KEY}@127.0.0.1:{}/", servers[index].0);
    let (home, bundle) = (world.home.clone(), world.folder.join("bundle.pem"));
    write(&bundle, "certificate\n");
    let npmrc = format!(
        "\u{feff}registry=http://{named}:{mirror}/\r\n@team:registry={}\r\n//{named}/:_authToken={KEY}\r\ncafile={}",
        url(0),
        bundle.display()
    );
    write(home.join(".npmrc"), npmrc);
    let pip = format!("\u{feff}[global]\nextra-index-url =\n    {}\n    {}\n", url(1), url(2));
    write(
        home.join(".config/pip/pip.conf"),
        pip.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    write(home.join(".config/uv/uv.toml"), format!("[[index]]\nurl = '{}'", url(3)));
    write(
        home.join(".cargo/config.toml"),
        format!(
            "[registries.team]\nindex = 'sparse+{}'\ntoken = '{KEY}'\n[env]\nA = '{KEY}'",
            url(4)
        ),
    );
    write(
        home.join(".yarnrc.yml"),
        format!("npmRegistryServer: \"{}\"\nnpmAuthToken: {KEY}\n", url(5)),
    );
    write(world.project.join(".npmrc"), format!("registry=http://127.0.0.1:{}/", servers[7].0));
    world.restart(&[("GOPROXY", &format!("{},direct", url(6))), ("npm_config__auth", KEY)]);

    let fetch_each: String = servers
        .iter()
        .map(|(port, _)| format!("curl -s http://127.0.0.1:{port} || echo -n ' not the projects';"))
        .collect();
    let mut command = world.command(&format!("curl -s http://{named}:{mirror}; {fetch_each}"));
    assert_eq!(world.run(command.clone()).await.grants().first(), Some(&"packages"));
    command.network.packages = true;
    assert_eq!(world.run(command).await.ok(), format!("{} not the projects", "served".repeat(8)));

    let show = format!(
        "env; cat ~/.npmrc ~/.config/*/* ~/.cargo/* ~/.yarnrc.yml {0}/.npmrc {0}/.cargo/* {1}",
        home.display(),
        bundle.display()
    );
    world.hides_key(&show).await;
    let seen = world.sh(&show).await.output;
    assert!(seen.contains("certificate"), "{seen}");
    for (port, _) in &servers[..7] {
        assert!(seen.contains(&format!("http://127.0.0.1:{port}/")), "{port} in {seen}");
    }
}

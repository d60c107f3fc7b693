//! A login and a form that a person shows once, run again under other conditions.

use std::fs;

use framewire_engine::Input;
use framewire_rig::{Form, Host, Shop, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{connect, share, words};
use crate::support::{framewire, http};

const COUNTRIES: [&str; 3] = ["Kenya", "Chile", "Japan"];

fn in_the_browser(runs: usize) {
    let (shop, folder) = (Shop::start(), TempDir::new().unwrap());
    let set = |settings: &str| http(&Host::default(), &shop.url(&format!("settings?{settings}")), &[]);
    set("after_login=/ticket");
    let share = share(&folder, &["--source", "browser", "--", &shop.url("login")]);
    let (mut person, mut agent) = connect(&share);
    person.see("User");
    person.start("File a ticket");
    person.click("textbox:User");
    person.type_keys("adx");
    person.press(&["Backspace"]);
    person.type_keys("a");
    person.press(&["Tab"]);
    person.type_keys(Shop::PASSWORD);
    person.press(&["Enter"]);
    person.click("textbox:Subject");
    person.type_keys("No ink");
    person.click("combobox:Country");
    person.click("Japan");
    person.press(&["Tab"]);
    person.type_keys("2");
    person.press(&["Tab"]);
    person.type_keys("03042027");
    person.send(&[Input::Scroll { right: 0, down: 1200 }]);
    person.eyes.call("wait", json!({ "until": "still", "still_ms": 900 }));
    person.click("checkbox:Urgent");
    person.click("button:Send");
    assert_eq!(shop.received()["subject"], "No ink");
    person.see("Thank you");
    let demonstration = person.finish();
    let expected = format!(
        "Go to {:?}\nType \"ada\" into the field \"User\"\nType the secret password into the field \"Password\"\n\
         Press Enter in the field \"Password\"\nType \"No ink\" into the field \"Subject\"\n\
         Choose \"Japan\" in the list \"Country\"\nType \"2\" into the field \"Copies\"\n\
         Type \"03042027\" into the field \"Due\"\nScroll down\nCheck the checkbox \"Urgent\"\nClick the button \"Send\"\n",
        shop.url("login")
    );
    assert_eq!(words(&demonstration), expected);
    assert_eq!(
        person.approve(&demonstration, &[(4, "subject"), (5, "country"), (6, "copies")])["name"],
        "file-a-ticket"
    );

    set("slow=1.2");
    let request = |run: usize| {
        let parameters =
            json!({ "subject": format!("Größe <{run}>"), "country": COUNTRIES[run % 3], "copies": run + 10 });
        json!({ "name": "file-a-ticket", "parameters": parameters })
    };
    for run in 0..runs {
        agent.call("display", json!({ "width": 700 + 50 * run, "height": 420 + 30 * run }));
        assert_eq!(agent.call("skill_run", request(run))["completed"], 11);
        let subject = format!("Größe <{run}>");
        let ticket = json!({ "subject": subject, "country": COUNTRIES[run % 3], "copies": (run + 10).to_string(), "due": "2027-03-04", "urgent": "on" });
        assert_eq!(shop.received(), ticket, "run {run}");
    }

    agent.call("display", json!({ "width": 1000, "height": 900 }));
    for (button, reason) in
        [("Submit", "Nothing matches the button \"Send\"."), ("Send%7CSend", "2 controls match the button \"Send\".")]
    {
        set(&format!("slow=0&send={button}"));
        let mut request = request(0);
        request["step_timeout_ms"] = 2000.into();
        let stopped = agent.attempt("skill_run", request);
        assert_eq!(
            [&stopped["code"], &stopped["reason"], &stopped["step"]["name"], &stopped["applied"]],
            ["step_failed", reason, "Send", "no"]
        );
        assert!(stopped["step_number"] == 11 && stopped["completed"] == 10 && stopped["image"].is_string());
    }
    for parameters in [json!({}), json!({ "subject": "a\nb", "country": "Chile", "copies": 1 })] {
        assert_eq!(
            agent.attempt("skill_run", json!({ "name": "file-a-ticket", "parameters": parameters }))["code"],
            "invalid_argument"
        );
    }
}

fn in_a_gtk_program(runs: usize) {
    let folder = TempDir::new().unwrap();
    let set = |settings: &str| fs::write(folder.path().join("settings"), settings).unwrap();
    let ticket = |number: usize| {
        let line = || Some(fs::read_to_string(folder.path().join("tickets")).ok()?.lines().nth(number)?.to_owned());
        serde_json::from_str::<Value>(&wait_for("a ticket", line)).unwrap()
    };
    set("400 300 0 Send");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/rig/python/tickets.py");
    let share = share(
        &folder,
        &[
            "--source",
            "virtual",
            "--monitors",
            "1280x720",
            "--",
            "env",
            "-C",
            folder.path().to_str().unwrap(),
            Form::PYTHON,
            script,
        ],
    );
    let (mut person, agent) = connect(&share);
    drop(agent);
    person.see("Sign in");
    person.start("File a ticket");
    person.click("textbox:");
    person.type_keys("ada");
    person.click("password:");
    person.type_keys(Shop::PASSWORD);
    person.click("button:Sign in");
    person.see("Subject");
    person.click("textbox:");
    person.type_keys("No ink");
    person.click("combobox:");
    person.click("menuitem:Japan");
    person.press(&["Tab"]);
    person.press(&[" "]);
    person.click("button:Send");
    assert_eq!(ticket(0)["urgent"], true);
    let demonstration = person.finish();
    let expected = "Type \"ada\" into the field \"User\"\nType the secret password into the field \"Password\"\n\
        Click the button \"Sign in\"\nType \"No ink\" into the field \"Subject\"\nChoose \"Japan\" in the list \"Country\"\n\
        Check the checkbox \"Urgent\"\nClick the button \"Send\"\n";
    assert_eq!(words(&demonstration), expected);
    person.approve(&demonstration, &[(0, "user"), (3, "subject"), (4, "country")]);

    let skill = |arguments: &[&str]| {
        let output = framewire(&[&["skill", "--json"], arguments].concat(), |command| {
            command.env("FRAMEWIRE_LINK", share.link_for("agent")).current_dir(&folder)
        });
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.success(), answer["code"].is_null(), "{answer}");
        answer
    };
    for run in 0..runs {
        set(&format!("{} {} {} Send", 500 + 30 * run, 350 + 10 * run, 300 + 50 * run));
        let [user, subject, country] =
            [format!("user=u{run}"), format!("subject=A = B {run}"), format!("country={}", COUNTRIES[run % 3])];
        let answer = skill(&["run", "file-a-ticket", &user, &subject, &country]);
        assert_eq!(answer["completed"], 7, "{answer}");
        assert_eq!(
            ticket(run + 1),
            json!({ "user": format!("u{run}"), "subject": format!("A = B {run}"), "country": COUNTRIES[run % 3], "urgent": true })
        );
    }

    let run = ["run", "file-a-ticket", "user=a", "subject=b", "country=Chile", "--step-timeout", "2s"];
    set("400 300 0 Submit");
    fs::write(folder.path().join("wrong"), "\u{feff}wrong\r\n").unwrap();
    assert_eq!(skill(&[&run[..], &["--secret", "password=wrong"]].concat())["step_number"], 3);
    let stopped = skill(&[&run[..], &["--output", "stop.png"]].concat());
    assert_eq!(
        (&stopped["step_number"], &stopped["reason"]),
        (&json!(7), &json!("Nothing matches the button \"Send\"."))
    );
    assert!(folder.path().join("stop.png").exists());

    assert_eq!(skill(&["list"])["skills"][0]["parameters"], json!(["user", "subject", "country"]));
    assert_eq!(skill(&["show", "file-a-ticket"])["steps"][1]["secret"], "password");
    skill(&["export", "file-a-ticket", "out"]);
    let text = fs::read_to_string(folder.path().join("out/file-a-ticket/SKILL.md")).unwrap();
    assert!(text.starts_with("---\nname: \"file-a-ticket\"\ndescription: \"File a ticket, in 7 steps"), "{text}");
}

#[test]
fn a_web_task_replays_and_stops_at_a_renamed_or_doubled_button() {
    in_the_browser(1);
}

#[test]
fn a_desktop_task_replays_and_stops_at_a_wrong_password_or_a_renamed_button() {
    in_a_gtk_program(1);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_web_task_replays_twenty_times() {
    in_the_browser(20);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_desktop_task_replays_twenty_times() {
    in_a_gtk_program(20);
}

/// A slow wizard, a filled field, a text of two lines, a long list, a button in each row, and a dialog.
fn on_a_page_where_steps_look_alike(flags: &[&str]) {
    let (shop, folder) = (Shop::start(), TempDir::new().unwrap());
    let share = share(&folder, &[&["--source", "browser", "--"], flags, &[&shop.url("people")]].concat());
    let (mut person, mut agent) = connect(&share);
    person.see("Part 1");
    agent.call("teach_start", json!({ "title": "Remove Bob" }));
    for part in ["Part 2", "Part 3"] {
        agent.call("click", json!({ "element": "Next" }));
        person.see(part);
    }
    agent.call("click", json!({ "element": "Count" }));
    agent.call("key", json!({ "keys": "End Backspace 5" }));
    agent.call("type", json!({ "element": "Notes", "text": "One\nTwo" }));
    agent.call("key", json!({ "keys": "Tab ArrowDown" }));
    agent.call("scroll", json!({ "direction": "down", "amount": 20, "x": 600, "y": 400 }));
    person.see("Bob");
    agent.call("click", json!({ "element": "Remove" }));
    framewire_rig::wait_until("the dialog", || {
        agent.call("browser", json!({ "action": "tabs" }))["dialog"].is_object()
    });
    agent.call("browser", json!({ "action": "accept_dialog" }));
    let demonstration = agent.call("teach_finish", json!({}));
    let expected = "Type withheld text into the field \"Count\"\nType \"One\\nTwo\" into the field \"Notes\"\n\
        Choose \"Land 1\" in the list \"Land\"\nScroll down\nClick the button \"Remove\" in the row \"Bob\"\nAccept the dialog\n";
    assert!(words(&demonstration).ends_with(expected), "{}", words(&demonstration));
    person.approve(&demonstration, &[(0, "page"), (3, "count"), (4, "notes"), (5, "land")]);
    let received = || [(); 3].map(|()| shop.received()["did"].as_str().unwrap().to_owned());
    assert_eq!(received(), ["1", "2", "15,One\nTwo,Land 1"]);

    let mut run = |page: &str| {
        let parameters = json!({ "page": shop.url(page), "count": "7", "notes": "A\nB", "land": "Land 150" });
        agent.attempt("skill_run", json!({ "name": "remove-bob", "parameters": parameters }))
    };
    let outcome = run("people");
    assert_eq!(outcome["completed"], 9, "{}", outcome["summary"]);
    assert_eq!(received(), ["1", "2", "7,A\nB,Land 150"]);
    assert_eq!(run("people?everyone")["reason"], "The page's dialog says \"?everyone\", and not \"Remove 1?\".");
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_run_tells_rows_pages_and_dialogs_apart() {
    on_a_page_where_steps_look_alike(&[]);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_run_tells_rows_pages_and_dialogs_apart_in_a_headless_browser() {
    on_a_page_where_steps_look_alike(&["--headless"]);
}

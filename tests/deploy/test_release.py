"""A user who has no Rust follows docs/deploy.md, from the archive to the removal."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile
from pathlib import Path
from time import sleep

from support.bench import FUNCTIONS
from support.processes import wait_for
from support.stack import Stack
from support.webhooks import SECRETS, running_app, stripe

USABLE_BY_LAMBDA = {"bootstrap": 0o755, "hooklatch.toml": 0o644}
ELF_FOR_ARM64 = 183


def test_a_release_is_deployed_changed_over_a_backlog_upgraded_and_removed(user, app, tmp_path):
    user("! command -v cargo")
    user(f"hooklatch init stripe --url {app.url}")
    user("sam build && sam deploy")
    stack = Stack("hooklatch")
    user("hooklatch secret set sources/stripe --stack hooklatch", stdin=SECRETS["sources/stripe"])
    user("hooklatch secret set destinations/app --generate --stack hooklatch")
    user("hooklatch send stripe --id evt_first --stack hooklatch")
    assert wait_for(app.ids) == ["evt_first"]

    app.status = 503
    sent = [f"evt_waiting_{number}" for number in range(20)]
    assert {stack.post(stripe(id)) for id in sent} == {200}
    wait_for(lambda: app.refused == set(sent))
    stack.sweep()
    # Unlike Lambda, MiniStack kills a busy function at a deploy, and its leases would take minutes to lapse.
    stack.set_polling(False)

    with running_app() as moved, ThreadPoolExecutor() as background:
        config = tmp_path / "inbox/hooklatch.toml"
        config.write_text(config.read_text().replace(app.url, moved.url))
        deploy = background.submit(user, "hooklatch check --stack hooklatch && sam build && sam deploy")
        for number in takewhile(lambda _: not deploy.done(), count()):
            sent.append(f"evt_meanwhile_{number}")
            assert stack.post(stripe(sent[-1])) == 200
            sleep(1)
        deploy.result()
        stack.set_polling(True)
        user("hooklatch retry --pending --yes --stack hooklatch")
        wait_for(lambda: set(moved.ids()) == set(sent))
        user("until hooklatch status --drained --stack hooklatch; do sleep 1; done")

        (tmp_path / "inbox/functions/processor/bootstrap").write_text("an older release's")
        user("hooklatch init --upgrade && sam build && sam deploy")
        assert Stack("hooklatch").outputs == stack.outputs
        assert [stack.post(stripe("evt_waiting_0")), stack.post(stripe("evt_last"))] == [200, 200]
        wait_for(lambda: "evt_last" in moved.ids())
        assert moved.ids() == sorted([*sent, "evt_last"])

    # `sam delete` cannot read MiniStack's addresses for the nested templates.
    user("aws cloudformation delete-stack --stack-name hooklatch")
    user("while aws cloudformation describe-stacks --stack-name hooklatch; do sleep 1; done")
    assert stack.outputs["TableName"] in user("aws dynamodb list-tables")


def test_the_aws_cli_deploys_a_release_without_sam(user, app):
    user(f"hooklatch init stripe --url {app.url}")
    user("aws s3 mb s3://code && make")
    user("aws cloudformation package --template-file template.yaml --s3-bucket code --output-template-file packaged")
    user("aws cloudformation deploy --template-file packaged --stack-name hooklatch --capabilities CAPABILITY_IAM")
    stack = Stack("hooklatch")
    stack.set_secrets()

    assert stack.post(stripe("evt_1")) == 200
    assert wait_for(app.ids) == ["evt_1"]
    assert modes(stack.code("ingest")) == USABLE_BY_LAMBDA


def test_one_word_in_the_template_chooses_arm64_and_outlives_an_upgrade(user, app):
    user(f"hooklatch init stripe --url {app.url}")
    user("sed -i 's/\\[x86_64\\]/[arm64]/' template.yaml && hooklatch init --upgrade && sam build && sam deploy")
    stack = Stack("hooklatch")

    for function in FUNCTIONS:
        assert stack.function(function)["Architectures"] == ["arm64"]
        assert int.from_bytes(stack.code(function).read("bootstrap")[18:20], "little") == ELF_FOR_ARM64
        assert modes(stack.code(function)) == USABLE_BY_LAMBDA


def test_a_release_holds_all_that_its_manual_links_to(release):
    folder = Path(release.split(os.pathsep)[0])
    pages = [folder / "README.md", *folder.glob("docs/**/*.md")]
    targets = {page.parent / link for page in pages for link in re.findall(r"]\(([\w./-]+)[)#]", page.read_text())}

    assert folder / "docs/../examples/billing" in targets
    assert [target for target in targets if not target.exists()] == []


def modes(code):
    return {file.filename: file.external_attr >> 16 & 0o777 for file in code.infolist()}

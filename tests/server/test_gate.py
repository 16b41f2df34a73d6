import subprocess
import sys

from port.ops.context.tools import CONTEXT_OPERATIONS

CONTEXT = {operation.declared.tool for operation in CONTEXT_OPERATIONS}


def withheld(server):
    return {one["tool"]: one["why"] for one in server.pages("server_manifest", list="withheld")}


def test_a_tool_is_offered_only_while_a_receipt_vouches_for_the_running_code(
    kernel, root, tmp_path
):
    own = kernel.copied_to(tmp_path / "kernel")
    own.append("ops/merge.py", "broken = True\n")
    with own.serve("--root", root) as server:
        before = set(server.tools())
        assert withheld(server).keys() == {"port_merge_classify"}
        own.append("ops/merge.py", "mended = True\n")
        own.vouch("merge")  # of code that this server never loaded
        assert "restart" in withheld(server)["port_merge_classify"]

        own.append("ops/capacity.py", "edited = True\n")
        assert set(server.tools()) == before - {"port_capacity"}
        assert "capacity.py changed" in withheld(server)["port_capacity"]
        refusal = server.ask("tools/call", name="port_capacity", arguments={"rom": "small"})
        assert "withheld" in refusal["error"]["message"]
        own.vouch("capacity", verdict="fail")
        assert "failed" in withheld(server)["port_capacity"]
        own.vouch("capacity")
        assert set(server.tools()) == before

        own.append("ops/context/search.py", "edited = True\n")
        assert set(server.tools()) == before - CONTEXT
        assert "search.py changed" in withheld(server)["blocker_summary"]
        assert server.ask("prompts/list")["result"]["prompts"] == []
        assert "withheld" in server.ask("prompts/get", name="artifact_audit")["error"]["message"]
        own.vouch("context")  # as after an upgrade, when a rebuild may give other bytes
        assert "restart" in withheld(server)["blocker_summary"]


def test_source_that_changes_between_the_handshake_and_the_imports_is_not_trusted(
    kernel, root, tmp_path
):
    own = kernel.copied_to(tmp_path / "kernel")
    with own.serve("--root", root) as server:
        own.append("ops/capacity.py", "edited = True\n")
        own.vouch("capacity")
        assert "restart" in withheld(server)["port_capacity"]


def test_a_comment_does_not_change_the_kernel_hash_of_a_build(kernel, tmp_path):
    own = kernel.copied_to(tmp_path / "kernel")
    script = "from port.workspace.build_receipts import kernel_sha256; print(kernel_sha256())"
    hashes = []
    for text in ("", "# a comment\n", "edited = True\n"):
        own.append("build/run.py", text)
        hashes.append(subprocess.check_output([sys.executable, "-P", "-c", script], env=own.env))
    assert hashes[0] == hashes[1] != hashes[2]

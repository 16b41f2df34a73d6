def withheld(server):
    return {w["tool"]: w["why"] for w in server.call("server_manifest")["result"]["withheld"]}


def test_an_edit_withholds_a_tool_until_its_receipt_is_renewed(own_kernel, root):
    with own_kernel.serve("--root", root) as server:
        before = set(server.tools())
        own_kernel.append("ops/capacity.py", "# edited\n")
        assert set(server.tools()) == before - {"port_capacity"}
        assert "capacity.py changed" in withheld(server)["port_capacity"]
        refusal = server.ask("tools/call", name="port_capacity", arguments={"rom": "small"})
        assert "withheld" in refusal["error"]["message"]

        own_kernel.vouch("capacity", verdict="fail")
        assert "failed" in withheld(server)["port_capacity"]
        own_kernel.vouch("capacity")
        assert set(server.tools()) == before


def test_a_receipt_does_not_vouch_for_code_that_the_server_never_loaded(own_kernel, root):
    own_kernel.append("measure/capacity/packing.py", "# broken\n")
    with own_kernel.serve("--root", root) as server:
        own_kernel.append("measure/capacity/packing.py", "# mended\n")
        own_kernel.vouch("capacity")
        assert "restart" in withheld(server)["port_capacity"]

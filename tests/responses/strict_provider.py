"""A stand-in for OpenAI's `/responses` that refuses what public reports say OpenAI refuses, in its words."""

import json

from tests.support.server import Response, json_response

from . import wire

ANSWER = "High tide is at 06:10."


class Refused(Exception):
    """Has the error's message, and its status if that is not 400."""


class StrictOpenAI:
    """Calls `get_tide` once for each question, and then answers. Each key is an account of its own."""

    def __init__(self):
        self.inputs, self.refusals = [], []
        self.aborts_next_turn = False
        """The next response ends after its reasoning."""
        self._owners, self._reasoning_before, self._turns = {}, {}, 0

    def __call__(self, received):
        body, account = received.json, received.headers["authorization"].split()[-1]
        items = body["input"] if isinstance(body["input"], list) else [wire.user(body["input"])]
        self.inputs.append(items)
        try:
            self._check(items, account, body.get("store") is not False)
        except Refused as error:
            text, status = (*error.args, 400)[:2]
            self.refusals.append(text)
            return json_response(wire.refusal(text)["body"], status)
        output = self.turn(account, calls=items[-1].get("type") != "function_call_output", body=body)
        reply = wire.response(*output, id=wire.issued("resp", self._turns), usage=wire.USAGE)
        if not body.get("stream"):
            return json_response(reply)
        return Response([f"data: {json.dumps(event)}\n\n".encode() for event in wire.stream(reply)])

    def turn(self, account, *, calls, body):
        """Makes the items of a turn, which belong to that account."""
        n = self._turns = self._turns + 1
        sealed = "reasoning.encrypted_content" in (body.get("include") or ())
        thought = wire.reasoning(n, f"{account}-{wire.issued('blob', n)}" if sealed else None)
        follower = wire.call(n, status="completed") if calls else wire.message(ANSWER, n)
        if body.get("store") is not False:
            self._owners[thought["id"]] = account
        self._reasoning_before[follower["id"]] = thought["id"]
        aborted, self.aborts_next_turn = self.aborts_next_turn, False
        return [thought] if aborted else [thought, follower]

    def _check(self, items, account, is_stored):
        ids = [item.get("id") for item in items]
        for index, (item, item_id) in enumerate(zip(items, ids, strict=True)):
            if item_id and item_id in ids[:index]:
                raise Refused(f"Duplicate item found with id {item_id}. Remove duplicate items from your input.")
            if item.get("type") == "reasoning":
                self._check_reasoning(index, item, account, is_stored)
                if item_id and not any(ids[index + 1 : index + 2]):
                    raise Refused(
                        f"Item '{item_id}' of type 'reasoning' was provided without its required following item."
                    )
            elif (before := self._reasoning_before.get(item_id)) and before not in ids[:index]:
                raise Refused(
                    f"Item '{item_id}' of type '{item['type']}' was provided without its required 'reasoning' item: "
                    f"'{before}'."
                )
        answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
        for item in items:
            if item.get("type") == "function_call" and item["call_id"] not in answered:
                raise Refused(f"No tool output found for function call {item['call_id']}.")

    def _check_reasoning(self, index, item, account, is_stored):
        if item.get("summary") is None:
            raise Refused(f"Missing required parameter: 'input[{index}].summary'.")
        if blob := item.get("encrypted_content"):
            if not blob.startswith(f"{account}-"):
                raise Refused(f"The encrypted content {blob[:4]}...{blob[-4:]} could not be verified.")
        elif not is_stored or self._owners.get(item["id"]) != account:
            raise Refused(f"Item with id '{item['id']}' not found.", 404)

"""What a browser and a program are told of something that is not there."""


def test_a_missing_page_and_a_missing_session_are_told_apart(server):
    browser = {"Accept": "text/html"}
    assert "There is no such page." in server.get("/nowhere", headers=browser).text
    assert "It may have expired." in server.get("/sessions/nothing", headers=browser).text
    assert server.get("/v1/nowhere").json() == {"error": "Not Found"}

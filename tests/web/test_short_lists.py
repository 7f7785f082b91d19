"""Lists that are usually short are searched and paged like the long ones."""

from django.urls import reverse

from isowarp_platform.accounts.services import create_token
from isowarp_web.views.requests import PAGE_SIZE


def test_tokens_are_searched_and_paged_without_making_one(site, client):
    for number in range(PAGE_SIZE + 1):
        create_token(user=site.uploader, name=f"script-{number:03}")
    client.force_login(site.uploader)
    pages = [client.post(reverse("tokens"), {"search": "script", "page": number}).text for number in (1, 2)]
    assert [page.count("script-0") for page in pages] == [PAGE_SIZE, 1]
    assert client.post(reverse("tokens"), {"search": "007"}).text.count("script-0") == 1
    assert "No token matches" in client.post(reverse("tokens"), {"search": "other"}).text

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from edgeweb.teams import administrator
from edgeweb.web.secrets import digest_of


@pytest.mark.django_db(transaction=True)
def test_an_earlier_servers_first_admin_becomes_its_administrator():
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    try:
        earlier = MigrationExecutor(connection).migrate([("teams", "0001_initial")]).apps
        team = earlier.get_model("teams", "Team").objects.create(name="default")
        for name, role in (("member", "member"), ("first", "admin"), ("second", "admin")):
            user = earlier.get_model("auth", "User").objects.create(username=name)
            earlier.get_model("teams", "Member").objects.create(team=team, user=user, role=role)
    finally:
        apps = MigrationExecutor(connection).migrate(latest).apps
    assert [user.username for user in apps.get_model("auth", "User").objects.filter(is_superuser=True)] == ["first"]
    assert apps.get_model("teams", "Administrator").objects.get().user.username == "first"


@pytest.mark.django_db(transaction=True)
def test_the_token_of_up_is_kept_if_it_is_the_administrators():
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    try:
        earlier = MigrationExecutor(connection).migrate([("teams", "0004_deletions")]).apps
        team = earlier.get_model("teams", "Team").objects.create(name="default")
        for name, role in (("bob", "admin"), ("admin", "member")):
            user = earlier.get_model("auth", "User").objects.create(username=name, is_superuser=name == "admin")
            member = earlier.get_model("teams", "Member").objects.create(team=team, user=user, role=role)
            member.tokens.create(name="edgeweb up", digest=digest_of(f"ew_{name}"))
    finally:
        MigrationExecutor(connection).migrate(latest)
    assert administrator.home_token(administrator.account(), "ew_admin") == "ew_admin"

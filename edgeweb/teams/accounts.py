"""Making people, and the secrets that they sign in with."""

from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.utils import timezone

from edgeweb.teams import addresses, membership, names
from edgeweb.teams.models import ApiToken, Member, SignInLink, Team
from edgeweb.web.secrets import digest_of, new_secret

LINK_LIFETIME = timedelta(hours=24)
# Most requests only read, and should not each wait for the database's writer.
_USE_NOTED_EVERY = timedelta(hours=1)


def add_member(username: str, team_name: str, role: str = Member.Role.MEMBER) -> Member:
    """Adds a person to a team, and creates either if it does not exist.

    A new person has no password until they choose one. The first team admin on a server also becomes its administrator.
    """
    team = names.find(Team.objects.all(), team_name) or Team.objects.create(name=team_name)
    user = user_named(username) or User.objects.create(username=username, password=make_password(None))
    member, _ = Member.objects.get_or_create(team=team, user=user, defaults={"role": role})
    if member.is_admin and not User.objects.filter(is_superuser=True).exists():
        membership.set_administrator(member.user, True)
    return member


def user_named(username: str) -> User | None:
    return names.find(User.objects.all(), username, "username")


def issue_token(member: Member, name: str, *, parent: ApiToken | None = None) -> str:
    secret = new_secret("ew")
    ApiToken.objects.create(member=member, name=name, digest=digest_of(secret), parent=parent)
    return secret


def token_with(secret: str) -> ApiToken | None:
    tokens = ApiToken.objects.filter(digest=digest_of(secret), member__user__is_active=True)
    token = tokens.select_related("member__team", "member__user").first()
    if token and (token.used_at is None or token.used_at < timezone.now() - _USE_NOTED_EVERY):
        ApiToken.objects.filter(id=token.id).update(used_at=timezone.now())
    return token


def issue_sign_in_link(user: User, *, token: ApiToken | None = None, resets_password: bool = False) -> str:
    """Creates a sign-in link that works once, and returns its path."""
    secret, expiry = new_secret("link"), timezone.now() + LINK_LIFETIME
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    SignInLink.objects.create(
        user=user, token=token, resets_password=resets_password, digest=digest_of(secret), expires_at=expiry
    )
    return addresses.without_team("sign-in-link", secret)


def void_sign_in_links(user: User) -> None:
    SignInLink.objects.filter(user=user).delete()


def redeem_sign_in_link(secret: str) -> SignInLink | None:
    links = SignInLink.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now(), user__is_active=True)
    link = links.select_related("user", "token__member").first()
    # Of two requests with the same link, only one deletes it.
    return link if link and links.delete()[0] else None

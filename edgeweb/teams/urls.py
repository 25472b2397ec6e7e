from django.contrib.auth.views import LogoutView
from django.urls import path

from edgeweb.teams.views import account, team

urlpatterns = [
    path("sign-in", account.SignIn.as_view(), name="sign-in"),
    path("sign-in/<str:secret>", account.sign_in_by_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("password", account.password, name="password"),
    path("tokens", account.tokens, name="tokens"),
    path("tokens/<int:token_id>/revoke", account.revoke_token, name="revoke-token"),
    path("join/<str:secret>", team.join, name="join"),
    path("teams", team.add_team, name="add-team"),
    path("team", team.page, name="team"),
    path("team/record", team.events, name="record"),
    path("team/retention", team.set_retention, name="set-retention"),
    path("team/invitations", team.invite, name="invite"),
    path("team/invitations/<int:invitation_id>/withdraw", team.withdraw_invitation, name="withdraw-invitation"),
    path("team/members/<int:member_id>/role", team.change_role, name="change-role"),
    path("team/members/<int:member_id>/remove", team.remove_member, name="remove-member"),
]

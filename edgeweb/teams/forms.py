from django import forms
from django.contrib.auth.forms import UserCreationForm

from edgeweb.teams import accounts
from edgeweb.teams.models import Member


class NameForm(forms.Form):
    name = forms.CharField(max_length=100, label_suffix="")


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Member.Role.choices, initial=Member.Role.MEMBER, label_suffix="")


class InvitationForm(RoleForm, NameForm):
    pass


class NewAccountForm(UserCreationForm):  # type: ignore[type-arg]
    def clean_username(self) -> str:
        username = str(self.cleaned_data["username"])
        if accounts.user_named(username):
            raise forms.ValidationError("A user with that username already exists.")
        return username


class RetentionForm(forms.Form):
    keep_days = forms.IntegerField(
        min_value=1,
        max_value=10_000,
        required=False,
        label="Days to keep a finished job",
        label_suffix="",
        help_text="Older ones are deleted within the hour, with their logs and downloads. Empty keeps all.",
    )

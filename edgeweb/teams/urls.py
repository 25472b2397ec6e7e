from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from edgeweb.teams import views

urlpatterns = [
    path("sign-in", LoginView.as_view(template_name="account/sign_in.html"), name="sign-in"),
    path("sign-in/<str:secret>", views.sign_in_by_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("password", views.password, name="password"),
]

from django.urls import path

from edgeweb.teams import views

urlpatterns = [path("sign-in/<str:secret>", views.sign_in_by_link, name="sign-in-link")]

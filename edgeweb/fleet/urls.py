from django.urls import path

from edgeweb.fleet import views

urlpatterns = [
    path("devices", views.devices, name="devices"),
    path("devices/<int:device_id>/forget", views.forget_device, name="forget-device"),
]

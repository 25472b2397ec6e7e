from django.urls import path

from edgeweb.library import views

urlpatterns = [path("sample-cnn.onnx", views.sample_model, name="sample-model")]

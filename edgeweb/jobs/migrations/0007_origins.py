import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0006_verdicts'),
        ('library', '0002_notes_and_chunk_hashes'),
        ('teams', '0004_deletions'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='DeletedJob',
            fields=[
                ('id', models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.AddField(
            model_name='job',
            name='derivation',
            field=models.CharField(blank=True, choices=[('rerun', 'rerun of'), ('changed', 'changed from'), ('trace', 'trace of'), ('keep_float', 'from')], max_length=12),
        ),
        migrations.AddField(
            model_name='job',
            name='origin_id',
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name='job',
            name='pinned_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(condition=models.Q(('origin_id__isnull', False)), fields=['origin_id'], name='derived_jobs'),
        ),
        migrations.AddField(
            model_name='deletedjob',
            name='team',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deleted_jobs', to='teams.team'),
        ),
    ]

"""The one training loop. Start at `session.train`, which prepares a run and hands it to `loop.Trainer`."""

"""Tables as users have them: reading, writing, and learning what each column means."""

image: example.test/redis:1
host: guestbook.test

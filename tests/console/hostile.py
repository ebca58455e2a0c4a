HOSTILE_TEXT = "<img src=x onerror=alert(1)></td><script>alert(2)</script>&amp;\u202e'\""

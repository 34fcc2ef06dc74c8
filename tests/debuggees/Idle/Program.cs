Console.WriteLine($$"""{"pid": {{Environment.ProcessId}}, "version": "{{Environment.Version}}"}""");
Console.ReadLine();

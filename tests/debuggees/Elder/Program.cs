// Does nothing, in a way that every runtime can.
System.Console.WriteLine("{\"version\": \"" + System.Environment.Version + "\"}");
while (System.Console.ReadLine() != null)
    System.Console.WriteLine("pong");
